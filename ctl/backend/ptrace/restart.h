/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sending a stopped thread back into the call that our stop interrupted. */
#ifndef XTRACE_BACKEND_PTRACE_RESTART_H
#define XTRACE_BACKEND_PTRACE_RESTART_H

#include "ctl/backend/ptrace/thread.h"

/* Some calls fail with EINTR after any stop, though no handler has run. */
void restart_call(struct thread *thread, const struct system_call *call);
/* The rest of that, for just before the thread goes on. */
void restart_finish(struct thread *thread);
/*
 * The kernel goes on with some calls by restart_syscall(), which a filter may
 * forbid. If so, this sends the thread back to sleep with its filters suspended,
 * and returns true. It is then let go by the end of the worker.
 */
bool restart_past_filters(struct thread *thread);
/* Whether the filters would let it go on by that call. */
bool restart_is_allowed(struct thread *thread);

/*
 * For a thread that is about to be borrowed, which makes an ARM kernel forget how
 * it meant to restart. Sets @call to what the thread must be put back into.
 */
int restart_reveal(struct thread *thread, struct system_call *call);

#endif
