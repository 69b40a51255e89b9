/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A function that jumps into untraced code ends when that code returns. So the
 * callee is patched too, but *hidden*: of its events, the relay keeps only the
 * end of a call that continues a tail call, and gives that to the caller.
 *
 *	in the rings			in the trace
 *	enter	wrapper			enter	wrapper
 *	tail	wrapper -> fsync	tail	wrapper -> fsync, EVENT_FOLLOWED
 *	enter	fsync
 *	exit	fsync			exit	wrapper
 *
 * All four have one stack pointer. The callee's entry shows that its exit is of
 * the same call, and not of a later one after a longjmp(). A callee that makes no
 * calls can do without.
 */
#ifndef XTRACE_RECORD_DRAIN_RELAY_H
#define XTRACE_RECORD_DRAIN_RELAY_H

#include "ctl/trace/event.h"
#include "ctl/util/map.h"

struct period {
	u64 start;
	u64 end;
};

struct callee {
	/* When its events are left out, and when none of them is missing. */
	struct period hidden;
	struct period followed;
	/* The tracer has it patched. Pressure may still interrupt the following. */
	bool is_patched;
	bool has_entry;
	/* Its events that had nothing to do with a tail call. */
	u64 wasted;
};

struct relay {
	/* By the catalog's function. Empty until one is hidden. */
	VEC(struct callee) callees;
	/* No function below this has been hidden. Libraries' come late in the catalog. */
	u32 lowest;
	/* By thread and stack: the calls that wait for a callee to end. */
	struct map waiting;
	/* Some of those may wait in vain once the trace reaches this time; or 0. */
	u64 sweep_ns;
	/* Of all the callees. */
	u64 wasted;
	VEC(struct event *) steps;

	/* For source/tails.c, which may serve several processes with one relay. */

	/* By the catalog's function: its struct rest. And how many there have been. */
	struct map rests;
	u32 nr_rests;
	/* When the callees' cost was last judged, and the stream's events by then. */
	u64 judged_ns;
	u64 judged_events;
};

/* Before @function is patched as a callee, and before it is patched to be traced. */
void relay_hide(struct relay *relay, u32 function, bool has_entry);
void relay_show(struct relay *relay, u32 function);
/* After a hidden @function has been patched, and before that is undone. */
void relay_set_patched(struct relay *relay, u32 function, bool is_patched);

/* Edit the @count batches of one stream's round. Returns how many are left. */
size_t relay_pass(struct relay *relay, struct batch *batches, size_t count);
/* Give @end_call a plain tail call for each call whose callee was let go by @time. */
void relay_sweep(struct relay *relay, u64 time,
		 void (*end_call)(void *context, const struct event *event),
		 void *context);
/* The calls of @process wait no longer. */
void relay_end_process(struct relay *relay, u32 process);
void relay_release(struct relay *relay);

#endif
