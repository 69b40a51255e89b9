// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "ctl/process/policy.h"
#include "ctl/process/process.h"
#include "ctl/util/alloc.h"
#include "ctl/util/error.h"

#define SELINUXFS "/sys/fs/selinux/"
/* In a decision's flags: denials to this domain are only logged. */
#define PERMISSIVE 1

static int open_self(void)
{
	return open("/proc/self", O_PATH | O_CLOEXEC);
}

static unsigned long selinux_number(const char *name)
{
	char *path __free = format(SELINUXFS "%s", name);
	char *text __free = proc_read_file(AT_FDCWD, path);

	return text ? strtoul(text, NULL, 10) : 0;
}

bool selinux_is_enforcing(void)
{
	return selinux_number("enforce");
}

static char *selinux_context(int dir)
{
	return selinux_is_enforcing() ? proc_read_file(dir, "attr/current") :
					NULL;
}

/* A context is USER:ROLE:TYPE, and perhaps a level. */
static char *type_of(const char *context)
{
	const char *role = strchr(context, ':');
	const char *type = role ? strchr(role + 1, ':') : NULL;

	type = type ? type + 1 : context;
	return must_alloc(strndup(type, strcspn(type, ":\n")));
}

/* Whether the policy denies a permission of the class "process", if it tells us. */
static bool selinux_denies(const char *source, const char *target,
			   const char *permission)
{
	char *name __free = format("class/process/perms/%s", permission);
	unsigned long bit = selinux_number(name);
	int fd __close = open(SELINUXFS "access", O_RDWR | O_CLOEXEC);
	char *query __free = format("%s %s %lu", source, target,
				    selinux_number("class/process/index"));
	char answer[128] = "";
	const char *flags;

	if (fd < 0 || !bit || bit > 32 || write(fd, query, strlen(query)) < 0 ||
	    read(fd, answer, sizeof(answer) - 1) <= 0)
		return false;
	/* What is allowed comes first, and the flags last. */
	flags = strrchr(answer, ' ');
	return flags && !(strtoul(flags, NULL, 16) & PERMISSIVE) &&
	       !(strtoul(answer, NULL, 16) >> (bit - 1) & 1);
}

char *apparmor_profile(int dir)
{
	char *label __free = proc_read_file(dir, "attr/apparmor/current");
	const char *mode = label ? strrchr(label, ' ') : NULL;

	if (!mode || (strcmp(mode, " (enforce)\n") != 0 &&
		      strcmp(mode, " (kill)\n") != 0))
		return NULL;
	return must_alloc(strndup(label, mode - label));
}

/* AppArmor lets an unconfined tracer at any process. */
static int check_apparmor_tracing(int self, int dir)
{
	char *ours __free = apparmor_profile(self);
	char *its __free = apparmor_profile(dir);

	if (!ours)
		return 0;
	if (!its)
		return fail(
			-EPERM,
			"AppArmor confines this tracer, by the profile %s; add 'capability sys_ptrace, ptrace (read, trace),' to that",
			ours);
	return fail(
		-EPERM,
		"AppArmor confines this tracer, by the profile %s; add 'capability sys_ptrace, ptrace (read, trace) peer=%s,' to that, and 'ptrace (readby, tracedby) peer=%s,' to %s",
		ours, its, ours, its);
}

int policy_check_tracing(int dir)
{
	int self __close = open_self();
	char *ours __free = selinux_context(self);
	char *its __free = selinux_context(dir);
	char *our_type __free = NULL, *its_type __free = NULL;

	if (!ours || !its || !selinux_denies(ours, its, "ptrace"))
		return check_apparmor_tracing(self, dir);
	our_type = type_of(ours);
	its_type = type_of(its);
	return fail(
		-EPERM,
		"SELinux does not let %s trace %s; add the rule 'allow %s %s:process ptrace;', or turn off the boolean deny_ptrace",
		our_type, its_type, our_type, its_type);
}

int policy_check_code(int dir)
{
	char *context __free = selinux_context(dir), *type __free = NULL;

	if (!context || !selinux_denies(context, context, "execmem"))
		return 0;
	type = type_of(context);
	return fail(
		-EACCES,
		"SELinux denies executable memory to %s; add the rule 'allow %s self:process execmem;'",
		type, type);
}

int policy_explain_mapping(int dir)
{
	char *context __free = selinux_context(dir), *type __free = NULL;
	int err = policy_check_code(dir);

	if (err || !context)
		return err;
	type = type_of(context);
	return fail(
		-EACCES,
		"SELinux denies %s executable memory, or a file in memory; add the rules 'allow %s self:process execmem; allow %s TYPE:file { read write map execute };', with the TYPE that 'ausearch -m avc' shows",
		type, type, type);
}
