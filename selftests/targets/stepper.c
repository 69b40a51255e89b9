// SPDX-License-Identifier: GPL-2.0-only
/*
 * Interrupts a traced call after 1, 2, 3... instructions. The handler makes a
 * traced call of its own, perhaps after a fork, or never returns.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>

#ifdef __x86_64__
#include "selftests/targets/stepping-x86_64.h"
#else
#include "selftests/targets/stepping-arm.h"
#endif

static volatile long steps_left;
static volatile bool abandoning, forking, in_child;
static sigjmp_buf way_out;
static long nr_witnesses;

TRACED long victim(long value)
{
	OPAQUE(value);
	return value + 3;
}

/* Its calls are numbered, so that a missing or torn one shows. */
LOGGED void witness(long number)
{
	OPAQUE(number);
}

/* The child finishes the interrupted call before its parent does. */
UNTRACED static void fork_and_wait(void)
{
	pid_t child = fork();
	int status;

	in_child = !child;
	MUST(in_child || (waitpid(child, &status, 0) == child && !status));
}

UNTRACED static void on_step(int number, siginfo_t *info, void *context)
{
	if (--steps_left) {
		resume_for_a_step(context);
		return;
	}
	resume_freely(context);
	if (abandoning)
		siglongjmp(way_out, 1);
	if (forking)
		fork_and_wait();
	witness(nr_witnesses++);
}

UNTRACED static void call_stepped(void)
{
	long result;

	start_stepping();
	result = victim(4);
	stop_stepping();
	MUST(result == 7);
	if (in_child)
		_exit(0);
}

/* Goes on until the call is over before the interruption, or to @limit. */
UNTRACED static long sweep(long limit)
{
	volatile long steps;

	for (steps = 1; steps <= limit; steps++) {
		steps_left = steps;
		if (sigsetjmp(way_out, 0))
			witness(nr_witnesses++);
		else
			call_stepped();
		if (steps_left)
			return steps;
	}
	return limit;
}

/* These three return how often they called victim(). */
UNTRACED static long interrupt(long limit)
{
	abandoning = false;
	return sweep(limit);
}

UNTRACED static long abandon(long limit)
{
	abandoning = true;
	return sweep(limit);
}

UNTRACED static long split(long limit)
{
	forking = true;
	return interrupt(limit);
}

UNTRACED static long witnesses(long unused)
{
	return nr_witnesses;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(interrupt),
		REQUEST(abandon),
		REQUEST(split),
		REQUEST(witnesses),
		{},
	};
	struct sigaction action = { .sa_sigaction = on_step,
				    .sa_flags = SA_SIGINFO | SA_NODEFER };

	MUST(!sigaction(STEP_SIGNAL, &action, NULL));
	return serve(requests);
}
