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
 * For a thread that is about to be borrowed, which makes an ARM kernel forget how
 * it meant to restart. Sets @call to what the thread must be put back into.
 */
int restart_reveal(struct thread *thread, struct system_call *call);

#endif
