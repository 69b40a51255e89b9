/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of an attachment's rings, and of those that others left behind. */
#ifndef XTRACE_BACKEND_PTRACE_RINGS_H
#define XTRACE_BACKEND_PTRACE_RINGS_H

#include "ctl/backend/backend.h"
#include "ctl/backend/ptrace/pause.h"

/* These two are for jobs of pause_run(). */

/* Map @rings and set their address. Returns our descriptor of their file. */
int rings_create(struct pause *pause, struct xtrace_rings *rings);
/*
 * Disarm every arena in the process, and take out all rings. @own are ours, or
 * NULL. If the threads cannot be stopped the rings stay, with a warning.
 */
int rings_remove(struct pause *pause, const struct xtrace_rings *own);

/* Map @file here, and fault it in on both sides, while the target runs. */
int rings_populate(struct backend *backend, int file);
/* Free their pages, even if the target still has them. They read as zeroes. */
void rings_discard(const struct backend *backend, int file);
/* The same, and unmap and close them here. */
void rings_release(struct backend *backend, int file);

/* What a worker leaves in a process if it dies while it borrows a thread. */

/*
 * Cancel a call that is yet to be made, and close our files. For a job of
 * pause_run() that has not borrowed a thread yet. Does what it can, silently.
 */
void leftovers_remove(struct pause *pause);
/* The same in a pause of its own. */
void leftovers_remove_from(const struct process *process);

#endif
