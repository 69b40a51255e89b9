/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A child of vfork() runs in its parent's thread block, so its records have the id
 * of the thread that waits for it. Both write a mark as they return from the system
 * call, the child first. Whatever has that id in between is left out, and counted.
 */
#ifndef XTRACE_RECORD_DRAIN_VFORKS_H
#define XTRACE_RECORD_DRAIN_VFORKS_H

#include "ctl/trace/event.h"
#include "ctl/util/alloc.h"

struct vfork_mark {
	u64 time;
	u32 process;
	u32 tid;
	/* What vfork() has returned. */
	s64 result;
};

struct vfork_span {
	u64 start;
	/* UINT64_MAX while the child runs. */
	u64 end;
	u32 process;
	u32 tid;
	/* The child may call vfork() too. */
	u32 depth;
	u64 nr_left_out;
};

/* All zeroes is a new one. */
struct vforks {
	/* There may be marks, so the rings cannot be read apart. */
	bool are_marked;
	/* In any order. */
	VEC(struct vfork_mark) marks;
	VEC(struct vfork_span) spans;
};

/* Edit the @count batches of a round up to @watermark. Returns how many are left. */
size_t vforks_pass(struct vforks *vforks, struct batch *batches, size_t count,
		   u64 watermark);
/* No mark can be counted on to end the children that run at @time. */
void vforks_give_up(struct vforks *vforks, u64 time);
/* The same for the children of one @process. */
void vforks_end_process(struct vforks *vforks, u32 process, u64 time);
/* Take a span that is over. Returns false if there is none. */
bool vforks_take_ended(struct vforks *vforks, struct vfork_span *ended);
void vforks_release(struct vforks *vforks);

#endif
