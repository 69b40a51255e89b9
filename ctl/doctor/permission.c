// SPDX-License-Identifier: GPL-2.0-or-later
/* Whom we may trace, and whether the ptrace backend works. */
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/backend/backend.h"
#include "ctl/doctor/doctor.h"
#include "ctl/util/log.h"

bool check_yama(struct doctor *doctor)
{
	static const char lower[] =
		"run as root, or 'sysctl kernel.yama.ptrace_scope=0'";
	long scope = yama_scope(doctor->root, YAMA_SCOPE);
	bool privileged = capable(CAP_SYS_PTRACE);

	if (scope >= 3)
		doctor_note(
			doctor, "yama", VERDICT_MISSING,
			"set kernel.yama.ptrace_scope to 2 or less in /etc/sysctl.d, and reboot",
			"ptrace_scope is 3: nobody may trace, with either backend");
	else if (privileged || !scope)
		doctor_note(doctor, "yama", VERDICT_OK, NULL,
			    "you may trace %s",
			    privileged ? "any process" : "your own processes");
	else if (scope == 2)
		doctor_note(doctor, "yama", VERDICT_MISSING, lower,
			    "ptrace_scope is 2: only root may trace");
	else
		doctor_note(
			doctor, "yama", VERDICT_WARNING, lower,
			"ptrace_scope is 1: 'run' works, but 'attach' does not");
	return scope < (privileged ? 3 : 2);
}

/* Stop a process, run code in it, and undo that. */
static struct error try_backend(pid_t pid)
{
	static const struct xtrace_rings rings = {
		.protocol = XTRACE_PROTOCOL_RSEQ,
		.nr_rings = 1,
		.ring_size = XTRACE_MIN_RING_SIZE,
	};
	struct backend *backend;
	struct process process;
	struct error error = error_take(process_open(pid, &process));

	if (error.code)
		return error;
	error = error_take(ptrace_backend.open(&process, &backend));
	if (!error.code) {
		error = error_take(
			ptrace_backend.map_rings(backend, &rings, 0));
		ptrace_backend.close(backend);
	}
	process_close(&process);
	return error;
}

static struct error try_on_child(void)
{
	pid_t pid = fork();
	struct error error;

	if (pid < 0)
		return error_take(
			fail_errno("cannot start a process to try it on"));
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			pause();
	}
	error = try_backend(pid);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return error;
}

/* Most of the backend's hints only point to the module, which may not be loaded. */
static const char *fix_for(const struct error *error)
{
	if (error->hint[0] && !strstr(error->hint, "--backend kmod"))
		return error->hint;
	return "load the module; in a container, allow ptrace (--cap-add SYS_PTRACE)";
}

bool check_ptrace(struct doctor *doctor)
{
	struct error error = try_on_child();

	if (!error.code)
		doctor_note(doctor, "ptrace", VERDICT_OK, NULL,
			    "the backend works on a test process");
	else
		doctor_note(doctor, "ptrace", VERDICT_MISSING, fix_for(&error),
			    "%s",
			    error.cause[0] ? error.cause :
					     strerror(-error.code));
	return !error.code;
}

void check_seccomp(struct doctor *doctor)
{
	if (prctl(PR_GET_SECCOMP) > 0)
		doctor_note(
			doctor, "seccomp", VERDICT_WARNING,
			"for those, use the module, or trace from outside the container",
			"we run under a filter: the ptrace backend refuses processes that have another");
	else if (!capable(CAP_SYS_ADMIN))
		doctor_note(
			doctor, "seccomp", VERDICT_WARNING,
			"for those, use the module or run as root",
			"the ptrace backend refuses processes that have a filter");
	else
		doctor_note(
			doctor, "seccomp", VERDICT_OK, NULL,
			"processes with a filter can be traced, unless it kills for our calls");
}
