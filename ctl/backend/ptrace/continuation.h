/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Having a thread finish a system call of its own by another, in a stub. */
#ifndef XTRACE_BACKEND_PTRACE_CONTINUATION_H
#define XTRACE_BACKEND_PTRACE_CONTINUATION_H

#include "ctl/backend/ptrace/thread.h"
#include "ctl/process/maps.h"

/* Whether the thread itself could write there: we could write a guard page. */
bool stack_has_room(const struct maps *maps, u64 address, u64 size);

/*
 * Aim the stopped @thread at @call. It then goes on from @registers, with the
 * result added to theirs, and needs no tracer for that. The frame goes below
 * @top. On success, @registers become those that the thread has now.
 */
int continuation_enter(struct thread *thread, struct registers *registers,
		       u64 signal_mask, u64 top,
		       const struct system_call *call);

/* Whether @thread's filters let it come back from a @stub with that @frame. */
bool way_back_is_open(struct thread *thread, const struct frame *frame,
		      u64 stub);

#endif
