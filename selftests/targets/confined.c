// SPDX-License-Identifier: GPL-2.0-only
/* A program that restricts itself on request. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "selftests/targets/work.h"

#ifndef PR_SET_MDWE
#define PR_SET_MDWE		 65
#define PR_MDWE_REFUSE_EXEC_GAIN 1
#endif

#ifndef SYS_mmap
#define SYS_mmap SYS_mmap2
#endif

#define LOAD(field) \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action)	    BPF_STMT(BPF_RET | BPF_K, action)
#define UNLESS(value, skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skip)
#define ALLOW(name)	    UNLESS(SYS_##name, 1), RETURN(SECCOMP_RET_ALLOW)

#define INSTALL(...)                                                        \
	do {                                                                \
		struct sock_filter code[] = { __VA_ARGS__ };                \
		struct sock_fprog filter = { sizeof(code) / sizeof(*code),  \
					     code };                        \
		MUST(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));              \
		MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)); \
	} while (0)

/* All but what serve() needs meets @action. */
UNTRACED static long filter_calls(long action)
{
	INSTALL(LOAD(nr), ALLOW(read), ALLOW(write), ALLOW(exit_group),
		RETURN(action));
	return 0;
}

UNTRACED static long kill_for_call(long number)
{
	INSTALL(LOAD(nr), UNLESS(number, 1), RETURN(SECCOMP_RET_KILL_PROCESS),
		RETURN(SECCOMP_RET_ALLOW));
	return 0;
}

UNTRACED static long fail_call(long number)
{
	INSTALL(LOAD(nr), UNLESS(number, 1), RETURN(SECCOMP_RET_ERRNO | EPERM),
		RETURN(SECCOMP_RET_ALLOW));
	return 0;
}

/* Only the exact call shows this. */
UNTRACED static long kill_for_growth(long unused)
{
	INSTALL(LOAD(nr), UNLESS(SYS_mremap, 3), LOAD(args[2]),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 64 << 10, 0, 1),
		RETURN(SECCOMP_RET_KILL_PROCESS), RETURN(SECCOMP_RET_ALLOW));
	return 0;
}

/* After a stop, the kernel goes on with this call by restart_syscall(). */
UNTRACED static long wait_on_futex(long seconds)
{
	static unsigned int word;

	say_number(0);
	return syscall(SYS_futex, &word, FUTEX_WAIT, 0,
		       &(struct timespec){ seconds }) < 0 &&
	       errno == EINTR;
}

UNTRACED static void on_signal(int number)
{
}

UNTRACED static long catch_signal(long number)
{
	return sigaction((int)number,
			 &(struct sigaction){ .sa_handler = on_signal }, NULL);
}

UNTRACED static long catches_signal(long number)
{
	struct sigaction action;

	MUST(!sigaction((int)number, NULL, &action));
	return action.sa_handler == on_signal;
}

/* As an emulator does: a call from outside the C library raises SIGSYS. */
UNTRACED static long dispatch_calls(long unused)
{
	const unsigned long reach = 1 << 20;

	return prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON,
		     (unsigned long)read - reach, reach + reach / 2, 0);
}

/* Refuses @call if its third argument has all of @rights. */
UNTRACED static void deny_rights(unsigned int call, unsigned int rights)
{
	INSTALL(LOAD(nr), UNLESS(call, 4), LOAD(args[2]),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, rights), UNLESS(rights, 1),
		RETURN(SECCOMP_RET_ERRNO | EPERM), RETURN(SECCOMP_RET_ALLOW));
}

/* As systemd's MemoryDenyWriteExecute=, which needs filters before Linux 6.3. */
UNTRACED static long deny_write_execute(long unused)
{
	if (prctl(PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0)) {
		deny_rights(SYS_mmap, PROT_WRITE | PROT_EXEC);
		deny_rights(SYS_mprotect, PROT_EXEC);
	}
	MUST(mmap(NULL, 1, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
		  -1, 0) == MAP_FAILED);
	return 0;
}

UNTRACED static void limit(int resource, rlim_t soft)
{
	struct rlimit limits;

	MUST(!getrlimit(resource, &limits));
	limits.rlim_cur = soft;
	MUST(!setrlimit(resource, &limits));
}

UNTRACED static long lock_memory(long bytes)
{
	limit(RLIMIT_MEMLOCK, bytes);
	MUST(!mlockall(MCL_FUTURE));
	return 0;
}

UNTRACED static long limit_locking(long bytes)
{
	limit(RLIMIT_MEMLOCK, bytes);
	return 0;
}

UNTRACED static long lock_all(long unused)
{
	return mlockall(MCL_CURRENT);
}

UNTRACED static long limit_data(long bytes)
{
	limit(RLIMIT_DATA, bytes);
	return 0;
}

UNTRACED static long use_up_descriptors(long unused)
{
	limit(RLIMIT_NOFILE, 3);
	return 0;
}

UNTRACED static long can_open_files(long unused)
{
	return dup(STDIN_FILENO) >= 0;
}

/* Hidden, or every attachment would be refused for fear of it. */
UNTRACED static long forbid_counter(long unused)
{
	static volatile int option = PR_SET_TSC;

	return prctl(option, PR_TSC_SIGSEGV, 0, 0, 0);
}

UNTRACED static long forbid_dumps(long unused)
{
	return prctl(PR_SET_DUMPABLE, 0);
}

TRACED static long wait_for_line(long unused)
{
	char line[32];

	say_number(0);
	MUST(next_request(line, sizeof(line)));
	return (long)strlen(line);
}

UNTRACED static long hand_over(long unused);

static const struct request requests[] = {
	REQUEST(calls),
	REQUEST(filter_calls),
	REQUEST(kill_for_call),
	REQUEST(fail_call),
	REQUEST(kill_for_growth),
	REQUEST(wait_on_futex),
	REQUEST(catch_signal),
	REQUEST(catches_signal),
	REQUEST(dispatch_calls),
	REQUEST(limit_data),
	REQUEST(deny_write_execute),
	REQUEST(lock_memory),
	REQUEST(limit_locking),
	REQUEST(lock_all),
	REQUEST(use_up_descriptors),
	REQUEST(can_open_files),
	REQUEST(forbid_counter),
	REQUEST(forbid_dumps),
	REQUEST(wait_for_line),
	REQUEST(hand_over),
	{},
};

UNTRACED static void *take_over(void *unused)
{
	say_number(gettid());
	_exit(serve_quietly(requests));
}

/* A second thread answers with its id and goes on. The first ends if @leave. */
UNTRACED static long hand_over(long leave)
{
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, take_over, NULL));
	if (leave)
		syscall(SYS_exit, 0);
	return pthread_join(thread, NULL);
}

/* With arguments, runs a command that is killed for the system call argv[1]. */
UNTRACED int main(int argc, char **argv)
{
	if (argc == 1)
		return serve(requests);
	kill_for_call(strtol(argv[1], NULL, 10));
	return execv(argv[2], argv + 2);
}
