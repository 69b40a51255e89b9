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
 *
 * The events that the relay acts on are *steps*. A thread's steps must be taken in
 * their order, but do not depend on other threads'. So a round's batches pass apart,
 * and only the steps of threads that are in several of them are merged.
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

/* One thread's steps that follow each other in a batch. */
struct stretch {
	u32 tid;
	/* Indexes into the leg's steps. */
	u32 first;
	u32 end;
	struct runner *runner;
};

/* One batch on its way through the relay. All zeroes is a new one. */
struct leg {
	struct batch batch;
	VEC(struct event *) steps;
	VEC(struct stretch) stretches;
};

struct relay {
	/* By the catalog's function. Empty until one is hidden. */
	VEC(struct callee) callees;
	/* By a function's low bits: EVENT_TAIL if any such has been hidden, else 0. */
	u8 *marks;
	/* By thread: its struct runner, with the calls that wait for a callee to end. */
	struct map runners;
	u64 steps_since_tidying;
	/* Some of those may wait in vain once the trace reaches this time; or 0. */
	u64 sweep_ns;
	/* Of all the callees. */
	u64 wasted;

	/* In time order: where pressure has shed or reopened a callee. */
	VEC(struct event) notes;
	/* The round that is passing, and those of its steps that are merged. */
	u64 round;
	VEC(struct leg *) entered;
	VEC(struct event *) merged;
	/* For relay_pass(). */
	VEC(struct leg) legs;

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

static inline bool relay_is_used(const struct relay *relay)
{
	return relay->callees.count;
}

/* Take over @note if it is about a hidden callee. Give them in time order. */
bool relay_take_note(struct relay *relay, const struct event *note);

/*
 * A round passes in these four stages. The first and the last may run for several
 * legs at once. Between the first two, the leg's batch may be cut short. The last
 * edits its events.
 */
void relay_scan(const struct relay *relay, struct leg *leg);
void relay_enter(struct relay *relay, struct leg *leg);
void relay_merge(struct relay *relay, u64 watermark);
void relay_finish(struct relay *relay, struct leg *leg);
void leg_release(struct leg *leg);

/* All four, for the @count batches of one stream. Returns how many are left. */
size_t relay_pass(struct relay *relay, struct batch *batches, size_t count,
		  u64 watermark);
/* Give @end_call a plain tail call for each call whose callee was let go by @time. */
void relay_sweep(struct relay *relay, u64 time,
		 void (*end_call)(void *context, const struct event *event),
		 void *context);
/* The calls of @process wait no longer. */
void relay_end_process(struct relay *relay, u32 process);
void relay_release(struct relay *relay);

#endif
