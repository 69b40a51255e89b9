/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * If result_erases_argument, a stopped call's first argument is taken from the
 * call that we last saw the thread sleep in. It may since have gone on to a
 * lookalike, which differs only in that argument, as when it sends one buffer
 * to many sockets. Repairing that would move data through the wrong descriptor.
 */
#ifndef XTRACE_BACKEND_PTRACE_LOOKALIKE_H
#define XTRACE_BACKEND_PTRACE_LOOKALIKE_H

#include "ctl/backend/ptrace/thread.h"

struct call_counts thread_count_calls(const struct thread *thread);

/* Whether a stopped thread's call may be other than the one it was seen in. */
bool lookalike_is_possible(const struct thread *thread,
			   const struct call_counts *now);
/* Whether that will be so for this call, whatever the thread does. */
bool lookalike_is_always_possible(long number);

#endif
