/* SPDX-License-Identifier: GPL-2.0-only */
/* A SIGKILL at an exact step of a brief attachment: see libtripwire.c. */
#ifndef XTRACE_SELFTESTS_BEHAVIOUR_TRIPWIRE_H
#define XTRACE_SELFTESTS_BEHAVIOUR_TRIPWIRE_H

#include "selftests/lib/process.h"

enum casualty {
	KILL_TRACER,
	/* And with it the process that holds the target at that step. */
	KILL_TRACER_AND_WORKER,
	KILL_TARGET,
	/* No kill: SIGSTOP for the tracer. Only for attach_wired(). */
	STOP_TRACER,
	/* No kill: the target gets a signal that it ignores, at every step. */
	PESTER_TARGET,
};

/* Starts to attach to @pid and detach. */
struct process *attach_wired(pid_t pid, enum casualty casualty, long step);
/* The same, but returns when the guard has ended too. */
struct process *attach_and_kill(pid_t pid, enum casualty casualty, long step);

/* From now on, only the tracer's writes to memory are steps. */
void step_by_writes(void);

/* How many steps an attachment to @pid takes. */
long count_steps(pid_t pid);

/* Tries a share of @steps, or with $XTRACE_TEST_EVERY_STEP all of them. */
long step_stride(long steps);

#define for_each_step(step, steps) \
	for (long step = 1; step <= (steps); step += step_stride(steps))

#endif
