// SPDX-License-Identifier: GPL-2.0-only
/*
 * Interrupts a traced call after 1, 2, 3... instructions, by the trap flag. The
 * handler makes a traced call of its own, perhaps after a fork, or never returns.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "selftests/targets/serve.h"

#define TRAP_FLAG 0x100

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
	ucontext_t *interrupted = context;

	if (--steps_left)
		return;
	if (abandoning)
		siglongjmp(way_out, 1);
	if (forking)
		fork_and_wait();
	witness(nr_witnesses++);
	interrupted->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

UNTRACED static void call_stepped(void)
{
	long result;

	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() |
				       TRAP_FLAG);
	result = victim(4);
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() &
				       ~TRAP_FLAG);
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

	MUST(!sigaction(SIGTRAP, &action, NULL));
	return serve(requests);
}
