// SPDX-License-Identifier: GPL-2.0-only
/* Makes children without the C library's knowledge. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "selftests/targets/family.h"

static char child_stack[65536] __attribute__((aligned(16)));
static cpu_set_t all_cpus;
static atomic_int started;

LOGGED long in_child(long value)
{
	OPAQUE(value);
	return value;
}

UNTRACED static long new_child(long unused)
{
	return hand_over(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

UNTRACED static void child_calls(long count)
{
	for (long i = 0; i < count; i++)
		MUST(in_child(i) == i);
}

/* The child's thread block is its parent's, and names another CPU. */
UNTRACED static long vfork_child(long count)
{
	pid_t pid;

	move_to_cpu(&all_cpus, 0);
	pid = vfork(); /* NOLINT: it is what this target is for. */
	if (!pid) {
		move_to_cpu(&all_cpus, 1);
		child_calls(count);
		_exit(0);
	}
	MUST(await_child(pid) == 0);
	return count;
}

UNTRACED static int sharer(void *count)
{
	move_to_cpu(&all_cpus, 1);
	started = 1;
	child_calls((long)count);
	return 0;
}

/* Parent and child share memory and a thread block, and call at the same time. */
UNTRACED static long share_memory(long count)
{
	pid_t pid;

	move_to_cpu(&all_cpus, 0);
	pid = clone(sharer, child_stack + sizeof(child_stack),
		    CLONE_VM | SIGCHLD, (void *)count);
	while (pid > 0 && !started)
		sched_yield();
	calls(count);
	MUST(await_child(pid) == 0);
	return count;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(calls),	      REQUEST(leave),	     REQUEST(new_child),
		REQUEST(vfork_child), REQUEST(share_memory), {},
	};

	MUST(!sched_getaffinity(0, sizeof(all_cpus), &all_cpus));
	return serve(requests);
}
