// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/backend/ptrace/inject.h"
#include "ctl/backend/ptrace/seccomp.h"
#include "ctl/backend/ptrace/worker.h"

#define FILTERS "Seccomp_filters"

#define INITIAL_USER_NAMESPACE 0xeffffffd

/* The kernel's PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG, and its struct. */
#define GET_DISPATCH 0x4211

struct dispatch {
	u64 mode;
	u64 selector;
	u64 offset;
	u64 length;
};

static u64 count_filters(const char *status_path)
{
	char *status __free = proc_read_file(AT_FDCWD, status_path);
	u64 count = 0;

	if (status)
		proc_status_number(status, FILTERS, &count);
	return count;
}

static bool in_our_namespace(const struct process *process, const char *name,
			     const char *ours)
{
	struct stat a, b;

	return !fstatat(process->memory_dir, name, &a, 0) && !stat(ours, &b) &&
	       a.st_ino == b.st_ino;
}

/*
 * Filters cannot be read without privilege, but they are inherited and never
 * removed. So our child, or a process in our container, that has no more of them
 * than we and the container's first process, has the same.
 */
static bool has_our_filters(const struct thread *thread)
{
	const struct process *process = thread->process;
	u64 count = count_filters("/proc/self/status");

	if (!count || thread_status(thread, FILTERS) != count)
		return false;
	if (thread_status(thread, "PPid") == (u64)worker_tracer_pid())
		return true;
	return count_filters("/proc/1/status") == count &&
	       in_our_namespace(process, "ns/pid", "/proc/self/ns/pid") &&
	       in_our_namespace(process, "ns/mnt", "/proc/self/ns/mnt");
}

static void do_nothing(int signal)
{
}

/* The stubs go back by these calls, and a stop can lead to the last. */
static void rehearse_ways_back(void)
{
	sigset_t none = {};

	signal(SIGUSR1, do_nothing);
	sigprocmask(SIG_SETMASK, &none, NULL);
	kill(getpid(), SIGUSR1);
	syscall(SYS_restart_syscall);
}

static void rehearse_remote_calls(void)
{
	for (const struct system_call *call = remote_calls; call->number >= 0;
	     call++) {
		long args[SYSCALL_ARGS];

		for (int i = 0; i < SYSCALL_ARGS; i++)
			args[i] = (long)call->args[i];
		syscall(call->number, args[0], args[1], args[2], args[3],
			args[4], args[5]);
	}
}

/* A child tries the calls first; a filter's error is harmless, its kill not. */
static bool our_filters_spare_us(void)
{
	static bool known;
	int status;
	pid_t pid;

	if (known)
		return true;
	pid = fork();
	if (!pid) {
		prctl(PR_SET_DUMPABLE, 0);
		rehearse_ways_back();
		rehearse_remote_calls();
		_exit(EXIT_SUCCESS);
	}
	known = pid > 0 && waitpid(pid, &status, 0) == pid && !status;
	return known;
}

static bool may_read_filters(void)
{
	struct stat users;

	return !prctl(PR_GET_SECCOMP) && capable(CAP_SYS_ADMIN) &&
	       (stat("/proc/self/ns/user", &users) ||
		users.st_ino == INITIAL_USER_NAMESPACE);
}

void seccomp_examine(struct thread *thread)
{
	u64 mode = thread_status(thread, "Seccomp");

	if (mode == SECCOMP_MODE_DISABLED)
		thread->confinement = CONFINED_NOT;
	else if (mode == SECCOMP_MODE_FILTER && may_read_filters())
		thread->confinement = CONFINED_READABLY;
	else if (has_our_filters(thread) && our_filters_spare_us())
		thread->confinement = CONFINED_LIKE_US;
	else
		thread->confinement = CONFINED_OBSCURELY;
}

/* It may have added a filter on its way to the stop. */
static void read_filters(struct thread *thread)
{
	if (thread->has_filters_read)
		return;
	thread->has_filters_read = true;
	seccomp_examine(thread);
	if (thread->confinement == CONFINED_READABLY &&
	    filters_read(thread->tid, &thread->filters))
		thread->confinement = CONFINED_OBSCURELY;
}

enum seccomp_verdict seccomp_judge(struct thread *thread,
				   const struct system_call *call, u64 pc)
{
	struct seccomp_data data = { (int)call->number, audit_arch, pc, {} };

	read_filters(thread);
	if (thread->confinement == CONFINED_OBSCURELY)
		return VERDICT_DEADLY;

	for (int i = 0; i < SYSCALL_ARGS; i++)
		data.args[i] = (unsigned long)call->args[i];
	switch (filters_run(&thread->filters, &data)) {
	case SECCOMP_RET_ALLOW:
	case SECCOMP_RET_LOG:
		return VERDICT_ALLOWED;
	case SECCOMP_RET_ERRNO:
	case SECCOMP_RET_TRACE:
		return VERDICT_FAILS;
	default:
		return VERDICT_DEADLY;
	}
}

void seccomp_suspend(const struct thread *thread)
{
	if (thread->confinement == CONFINED_READABLY)
		ptrace(PTRACE_SETOPTIONS, thread->tid, 0,
		       PTRACE_O_TRACESYSGOOD | PTRACE_O_SUSPEND_SECCOMP);
}

bool thread_dispatches_calls(const struct thread *thread)
{
	struct dispatch dispatch = {};

	ptrace(GET_DISPATCH, thread->tid, sizeof(dispatch), &dispatch);
	return dispatch.mode;
}
