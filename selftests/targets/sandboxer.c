// SPDX-License-Identifier: GPL-2.0-only
/* A program whose code shows that it can turn the cycle counter off. */
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "selftests/targets/work.h"

UNTRACED static long forbid_counter(long unused)
{
#if defined(BY_SECCOMP)
	MUST(!syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL));
#elif defined(BY_STRICT_MODE)
	MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
#else
	MUST(!prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
#endif
	return calls(10);
}

/* Returns the child's status. Strict seccomp forbids exit_group(). */
UNTRACED static long sandbox_child(long unused)
{
	pid_t child = fork();
	int status;

	if (!child)
		syscall(SYS_exit, forbid_counter(0) != 10);
	MUST(waitpid(child, &status, 0) == child);
	return status;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(calls),
		REQUEST(forbid_counter),
		REQUEST(sandbox_child),
		{},
	};

	return serve(requests);
}
