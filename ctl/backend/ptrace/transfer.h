/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A blocking write that is stopped midway returns a short count, which many
 * programs take for an error. Such a thread is made to write the rest, and to
 * return the sum.
 */
#ifndef XTRACE_BACKEND_PTRACE_TRANSFER_H
#define XTRACE_BACKEND_PTRACE_TRANSFER_H

#include "ctl/backend/ptrace/thread.h"

/* For a stopped thread that is not borrowed. Most need nothing. */
void transfer_resume(struct thread *thread);

#endif
