/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What family.c and cloner.c share. A new child takes over the requests while
 * its parent waits, until it is told to "leave".
 */
#ifndef XTRACE_SELFTESTS_TARGETS_FAMILY_H
#define XTRACE_SELFTESTS_TARGETS_FAMILY_H

#include <sys/wait.h>

#include "selftests/targets/serve.h"

TRACED long work(long value)
{
	OPAQUE(value);
	return value + 3;
}

UNTRACED static long calls(long count)
{
	for (long i = 0; i < count; i++)
		MUST(work(i) == i + 3);
	return count;
}

UNTRACED static long leave(long status)
{
	_exit(status);
}

UNTRACED static long await_child(pid_t pid)
{
	int status;

	MUST(pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status));
	return WEXITSTATUS(status);
}

/* The child answers with its pid, and later the parent with its status. */
UNTRACED static inline long hand_over(pid_t pid)
{
	return pid ? await_child(pid) : getpid();
}

#endif
