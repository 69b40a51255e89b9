/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeping the recorder off the CPUs on which its targets make events. The scheduler
 * wakes a thread where it last ran, if that CPU is idle at the moment, though a server
 * may want it a moment later. So one move is enough, and nothing stays pinned.
 */
#ifndef XTRACE_RECORD_DRAIN_PLACEMENT_H
#define XTRACE_RECORD_DRAIN_PLACEMENT_H

#include <sched.h>

#include "ctl/util/base.h"

/* All zeroes is a new one. */
struct placement {
	/* Since the last review. */
	cpu_set_t used;
	u64 review_ns;
};

static inline void placement_note(struct placement *placement, u32 cpu)
{
	CPU_SET(cpu, &placement->used);
}

/* Move the calling thread if that is due and possible. Returns whether it did. */
bool placement_review(struct placement *placement, u64 now);

#endif
