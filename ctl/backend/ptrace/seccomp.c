// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/backend/ptrace/mappings.h"
#include "ctl/util/alloc.h"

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

#define PAGE	XTRACE_ARENA_PAGE
#define NOWHERE 1

/* clang-format off */
const struct system_call essential_calls[] = {
	{ SYS_tgkill,		{ 0, 0, SIGURG } },
	{ SYS_rt_sigprocmask,	{ SIG_UNBLOCK, NOWHERE, 0, sizeof(u64) } },
	{ SYS_prctl,		{ PR_GET_TSC, NOWHERE } },
	{ SYS_memfd_create,	{ NOWHERE, MEMFD_FLAGS } },
	{ SYS_memfd_create,	{ NOWHERE, MEMFD_FLAGS | MFD_NOEXEC_SEAL } },
	{ SYS_close,		{ NO_FILE } },
	{ SYS_mmap,		{ 0, PAGE, DATA, MAP_SHARED, NO_FILE } },
	{ SYS_mmap,		{ 0, PAGE, DATA, UNSHARED, NO_FILE } },
	{ SYS_mmap,		{ NOWHERE, PAGE, CODE, ANONYMOUS | MAP_FIXED_NOREPLACE, NO_FILE } },
	{ SYS_mmap,		{ NOWHERE, PAGE, DATA, ANONYMOUS | MAP_FIXED, NO_FILE } },
	{ SYS_mmap,		{ NOWHERE, PAGE, CODE, MAP_PRIVATE | MAP_FIXED, NO_FILE } },
	{ SYS_munlock,		{ NOWHERE, PAGE } },
	{ SYS_madvise,		{ NOWHERE, PAGE, MADV_DONTFORK } },
	{ SYS_madvise,		{ NOWHERE, PAGE, MADV_WIPEONFORK } },
	{ SYS_mremap,		{ NOWHERE, PAGE, PAGE, 0 } },
	{ SYS_mremap,		{ NOWHERE, PAGE, PAGE, MREMAP_MAYMOVE } },
	{ SYS_mremap,		{ NOWHERE, PAGE, PAGE, MOVE_TO, NOWHERE } },
	{ SYS_munmap,		{ NOWHERE, PAGE } },
	{ .number = -1 },
};

/* For detours, and for rings that a family shares. */
static const struct system_call optional_calls[] = {
	{ SYS_futex,		{ NOWHERE, FUTEX_CMP_REQUEUE_PRIVATE } },
	{ SYS_mremap,		{ NOWHERE, PAGE, PAGE, MOVE_TO | MREMAP_DONTUNMAP, NOWHERE } },
	{ SYS_madvise,		{ NOWHERE, PAGE, MADV_COLD } },
	{ SYS_mlock,		{ NOWHERE, PAGE } },
	{ SYS_socketpair,	{ AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, NOWHERE } },
	{ SYS_recvmsg,		{ NO_FILE, NOWHERE, MSG_DONTWAIT | MSG_CMSG_CLOEXEC } },
	{ .number = -1 },
};
/* clang-format on */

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
	const struct process *process = &thread->process;
	u64 count = count_filters("/proc/self/status");

	if (!count || thread->status.nr_filters != count)
		return false;
	if (thread->status.parent == (u64)getpid())
		return true;
	return count_filters("/proc/1/status") == count &&
	       in_our_namespace(process, "ns/pid", "/proc/self/ns/pid") &&
	       in_our_namespace(process, "ns/mnt", "/proc/self/ns/mnt");
}

static void do_nothing(int signal)
{
}

/* The stub goes back by these calls, and a stop can lead to the last. */
static void rehearse_ways_back(void)
{
	sigset_t none = {};

	signal(SIGUSR1, do_nothing);
	sigprocmask(SIG_SETMASK, &none, NULL);
	kill(getpid(), SIGUSR1);
	syscall(SYS_restart_syscall);
}

static void rehearse(const struct system_call *call)
{
	for (; call->number >= 0; call++) {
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
	static _Atomic bool known;
	int status;
	pid_t pid;

	if (known)
		return true;
	pid = fork();
	if (!pid) {
		prctl(PR_SET_DUMPABLE, 0);
		rehearse_ways_back();
		rehearse(essential_calls);
		rehearse(optional_calls);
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

enum confinement seccomp_examine(const struct thread *thread)
{
	u64 mode = thread->status.seccomp_mode;

	if (mode == SECCOMP_MODE_DISABLED)
		return CONFINED_HARMLESSLY;
	if (mode == SECCOMP_MODE_FILTER && may_read_filters())
		return CONFINED_READABLY;
	if (has_our_filters(thread) && our_filters_spare_us())
		return CONFINED_HARMLESSLY;
	return CONFINED_OBSCURELY;
}

enum seccomp_verdict seccomp_judge(const struct filters *filters,
				   const struct system_call *call, u64 pc)
{
	struct seccomp_data data = { (int)call->number, audit_arch, pc, {} };

	if (!filters)
		return VERDICT_ALLOWED;

	for (int i = 0; i < SYSCALL_ARGS; i++)
		data.args[i] = (unsigned long)call->args[i];
	switch (filters_run(filters, &data)) {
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
	ptrace(PTRACE_SETOPTIONS, thread->tid, 0,
	       PTRACE_O_TRACESYSGOOD | PTRACE_O_SUSPEND_SECCOMP);
}

bool thread_dispatches_calls(const struct thread *thread)
{
	struct dispatch dispatch = {};

	ptrace(GET_DISPATCH, thread->tid, sizeof(dispatch), &dispatch);
	return dispatch.mode;
}
