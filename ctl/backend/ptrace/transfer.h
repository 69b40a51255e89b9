/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A blocking transfer that is stopped midway returns a short count, which many
 * programs take for an error. A thread that sleeps in one is not stopped. One
 * that was running in it is made to move the rest, and to return the sum.
 */
#ifndef XTRACE_BACKEND_PTRACE_TRANSFER_H
#define XTRACE_BACKEND_PTRACE_TRANSFER_H

#include "ctl/backend/ptrace/thread.h"

/* Whether @thread, asleep in @call, may have done a part of it. */
bool transfer_can_end_short(const struct thread *thread,
			    const struct system_call *call);
/* For a thread that has just stopped, on its way out of @call. */
void transfer_resume(struct thread *thread, const struct system_call *call);

#endif
