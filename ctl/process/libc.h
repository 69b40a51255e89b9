/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a process's C library keeps each thread's id and rseq area. */
#ifndef XTRACE_PROCESS_LIBC_H
#define XTRACE_PROCESS_LIBC_H

#include "ctl/process/maps.h"

struct thread_layout {
	s32 tid_offset;
	bool has_rseq;
	s32 rseq_offset;
	/* What the sampled thread's block holds, if that is not its id. */
	u32 stale_tid;
};

/*
 * Find the layout, and check it against thread @tid, whose thread pointer is
 * @pointer. Returns -EAGAIN, silently, if that thread has no block that we know,
 * which is so early in a program's start.
 */
int thread_layout_find(const struct process *process, const struct maps *maps,
		       u64 pointer, u32 tid, struct thread_layout *layout);

#endif
