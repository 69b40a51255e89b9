// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether SELinux or AppArmor keeps us from any process that is running. */
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>

#include "ctl/doctor/doctor.h"
#include "ctl/process/policy.h"
#include "ctl/process/process.h"
#include "ctl/util/error.h"

/* More domains than this are only counted. */
#define MAX_FINDINGS 3

struct denials {
	VEC(struct error) all;
};

static void add_denial(struct denials *denials, int err)
{
	struct error denial = error_take(err);

	if (!err)
		return;
	vec_for_each(known, &denials->all)
		if (!strcmp(known->cause, denial.cause))
			return;
	vec_push(&denials->all, denial);
}

static void examine_process(struct denials *denials, int proc, const char *name)
{
	int dir __close = openat(proc, name, O_PATH | O_CLOEXEC);
	char *command __free = proc_read_file(dir, "cmdline");

	/* A kernel thread has none. */
	if (!command || !command[0])
		return;
	add_denial(denials, policy_check_tracing(dir));
	add_denial(denials, policy_check_code(dir));
}

static void examine_all(struct denials *denials)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;

	if (!proc)
		return;
	while ((entry = readdir(proc)))
		if (isdigit((u8)entry->d_name[0]))
			examine_process(denials, dirfd(proc), entry->d_name);
	closedir(proc);
}

static void check_selinux(struct doctor *doctor)
{
	struct denials denials = {};
	size_t count;

	examine_all(&denials);
	count = denials.all.count;
	for (size_t i = 0; i < min(count, MAX_FINDINGS); i++)
		doctor_note(doctor, "policy", VERDICT_WARNING,
			    denials.all.items[i].hint, "%s",
			    denials.all.items[i].cause);
	if (count > MAX_FINDINGS)
		doctor_note(doctor, "policy", VERDICT_WARNING,
			    "attach to a process, to be told its rule",
			    "SELinux has %zu more such denials",
			    count - MAX_FINDINGS);
	if (!count)
		doctor_note(doctor, "policy", VERDICT_OK, NULL,
			    "SELinux is enforcing, and no denial was found");
	vec_free(&denials.all);
}

void check_policy(struct doctor *doctor)
{
	int self __close = open("/proc/self", O_PATH | O_CLOEXEC);
	char *profile __free = apparmor_profile(self);

	if (selinux_is_enforcing())
		check_selinux(doctor);
	else if (profile)
		doctor_note(
			doctor, "policy", VERDICT_WARNING,
			"add 'capability sys_ptrace, ptrace (read, trace),' to it, and 'ptrace (readby, tracedby),' to those of confined targets",
			"AppArmor confines this tracer, by the profile %s",
			profile);
	else
		doctor_note(doctor, "policy", VERDICT_OK, NULL,
			    "neither SELinux nor AppArmor is in the way");
}
