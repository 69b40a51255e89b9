/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a worker leaves in a process if it dies while it borrows a thread. */
#ifndef XTRACE_BACKEND_PTRACE_LEFTOVERS_H
#define XTRACE_BACKEND_PTRACE_LEFTOVERS_H

#include "ctl/backend/ptrace/pause.h"

/*
 * Cancel a call that is yet to be made, and close our files. For a job of
 * pause_run() that has not borrowed a thread yet. Does what it can, silently.
 */
void leftovers_remove(struct pause *pause);
/* The same in a pause of its own. */
void leftovers_remove_from(const struct process *process);

#endif
