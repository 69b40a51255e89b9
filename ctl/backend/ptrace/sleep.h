/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The system calls that a thread can be taken out of and put back into, without
 * the program seeing it. They wait for something, and have done nothing until it
 * comes. Any other call may have moved data already, and would return short.
 *
 * After a stop the kernel starts most of them again, but fails some with EINTR and
 * forgets their deadlines. Those are started again by us, with what is left of the
 * timeout.
 */
#ifndef XTRACE_BACKEND_PTRACE_SLEEP_H
#define XTRACE_BACKEND_PTRACE_SLEEP_H

#include "ctl/backend/ptrace/thread.h"

/* How much later than without us a wait may end. */
#define MAX_LATENESS_NS (5 * NSEC_PER_MSEC)

/* Where in the target a timeout goes that its call takes by address. */
#define TIMEOUT_ROOM_SIZE 64

struct sleep {
	/* NO_CALL if the thread was not asleep. */
	struct system_call call;
	u64 pc;
	/* The thread's count of sleeps, which tells this one from the next. */
	u64 number;
	/* What the call was given, if a stop makes the kernel forget it; else 0. */
	u64 timeout_ns;
	/* When it would end without us, or 0 if that does not matter. */
	u64 deadline_ns;
	/* The program makes no use of the timeout's register after the call. */
	bool may_shorten;
};

/* Whether its ->call is one of those. Sets ->timeout_ns. */
bool sleep_examine(const struct thread *thread, u64 timeout_room,
		   struct sleep *sleep);
/* Whether the call takes its timeout as an argument. */
bool sleep_has_own_timeout(const struct sleep *sleep);
/* When the sleeping @thread last ran, or 0 if the kernel does not tell. */
u64 sleep_start(const struct thread *thread);

/* The rest is for a worker, and its stopped thread. */

/* Undo in ->registers an EINTR that the stop has caused. */
void sleep_restart(struct thread *thread, const struct sleep *sleep);
/* Take note of the deadline, if the kernel has just written down what is left. */
void sleep_note_deadline(const struct thread *thread, struct sleep *sleep);
/* Make its ->call, also in ->registers, one that ends at the deadline. */
void sleep_shorten(struct thread *thread, u64 timeout_room,
		   struct sleep *sleep);
/* Whether the kernel may go on with that call by restart_syscall(). */
bool call_may_resume(long number);

#endif
