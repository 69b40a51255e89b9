/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A hold keeps a process's threads from running. That serialises their cores,
 * aborts their rseq sections, and keeps the mappings as they are.
 */
#ifndef XTRACE_BACKEND_PTRACE_HOLD_H
#define XTRACE_BACKEND_PTRACE_HOLD_H

#include "ctl/backend/ptrace/thread.h"
#include "ctl/util/map.h"

struct hold {
	const struct process *process;
	/* In the order of their creation, and by id. */
	VEC(struct thread *) threads;
	struct map by_tid;
	/* When the first thread was interrupted, or 0. */
	u64 since;
	/* The thread that the kernel would not let us have. */
	pid_t refused;
};

/*
 * Stop all threads but those that are spared. Repeat it to catch those that
 * have woken since. Fails silently; release the hold in any case.
 */
int hold_take(struct hold *hold);
/* Whether no thread can have run since hold_take(). */
bool hold_is_tight(const struct hold *hold);
/* Make sure of a stopped thread that can run code. */
int hold_need_thread(struct hold *hold);
/* Stop all threads but those that sleep in a transfer, without waiting. */
int hold_stop_sleepers(struct hold *hold);
/* Make it tight, unless a transfer is in the way. */
int hold_tighten(struct hold *hold);
/* Returns for how long threads were stopped. */
u64 hold_release(struct hold *hold);
/* Only free it. */
void hold_forget(struct hold *hold);

/* Say why one of these failed with @err, and return that. */
int hold_explain(const struct hold *hold, int err);

static inline bool thread_can_run_code(const struct thread *thread)
{
	return thread->state == THREAD_STOPPED &&
	       registers_run_our_code(&thread->registers);
}

#endif
