/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How busy each function is, and how far out it sits in the call tree. This sees
 * every event, unmerged, so it pairs only a small sample of the calls.
 */
#ifndef XTRACE_RECORD_POLICY_LOADS_H
#define XTRACE_RECORD_POLICY_LOADS_H

#include "ctl/trace/event.h"
#include "ctl/util/alloc.h"

/* So many calls of each function are sampled. */
#define LOAD_SAMPLES 64

struct function_load {
	/* In this period: how many, when the first came, and when it was shed. */
	u64 events;
	u64 first_ns;
	u64 shed_ns;

	u8 nr_samples;
	/* How many more entries may pass before the sampled call is given up. */
	u16 patience;
	/* Of that call's entry. */
	u32 stack;
	u32 index;
	u64 time;
	/* Sums of logarithms, so that a stall does not sway them. */
	float log_ns;
	float log_size;
	/* The function that it has last tail-called, plus 1; or 0. */
	u32 tail_callee;
};

/* All zeroes is a new one. */
struct loads {
	/* By function. */
	VEC(struct function_load) all;
	/* The functions that have events in this period. */
	VEC(u32) active;
	u32 nr_events;
	/* What an event adds to the duration of the calls around it. */
	float event_ns;
};

void loads_count(struct loads *loads, const struct batch *batch);
/* Take over what @from has counted and sampled since the last time. */
void loads_move(struct loads *into, struct loads *from);
/* Give the @nr_shed events that are missing up to @now_ns to the shed functions. */
void loads_add_shed(struct loads *loads, u64 nr_shed, u64 now_ns);
void loads_next_period(struct loads *loads);
void loads_release(struct loads *loads);

/* How long a call of @function usually takes when it is not traced. */
double loads_usual_ns(const struct loads *loads, u32 function);
/*
 * That, with a weight for each traced call inside it. A caller's is larger than its
 * callee's, and a function that directs work ranks above one that makes a system
 * call.
 */
double loads_size(const struct loads *loads, u32 function);

#endif
