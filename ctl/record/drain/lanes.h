/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reading one look's rings on several threads. The rings are dealt out among lanes,
 * and each lane decodes, encodes and compresses its own, up to the window's end.
 * Nothing is merged: that is left to whoever reads the trace.
 *
 * The number of lanes follows from how much the rings hold. So it stays 1 while one
 * thread keeps up, and grows when that falls behind.
 *
 * A tail call may begin in one ring and end in another. So where a relay is used, the
 * lanes go in *turns*: each reads ahead and holds those events. Between turns, one
 * thread finds the time that all have reached, and has the relays merge what they
 * must. The next turn finishes and encodes the events up to there.
 */
#ifndef XTRACE_RECORD_DRAIN_LANES_H
#define XTRACE_RECORD_DRAIN_LANES_H

#include "ctl/record/drain/pairing.h"
#include "ctl/record/drain/stream.h"
#include "ctl/trace/merge.h"

struct encoder;

struct busy_ring {
	struct stream *stream;
	struct ring_reader *reader;
	u32 bytes;
	/* In turns: its events that are held, but for those that are due. */
	struct batch ahead;
};

struct lane {
	VEC(struct busy_ring) rings;
	u64 bytes;
	VEC(struct batch) batches;
	/* In turns: a leg for each ring, and this turn's events and the last one's. */
	VEC(struct leg) legs;
	struct batch_copy held;
	struct batch_copy held_before;
};

/* All zeroes, with the first, is a new one. */
struct lanes {
	/* Gets each round of each lane. */
	struct pairing *pairing;

	/* The rings that have records in this look. */
	VEC(struct busy_ring) rings;
	VEC(struct lane) all;
	struct pool *pool;
	/* During lanes_run(). */
	const struct time_window *window;
	struct encoder *encoder;
	/* In turns: up to when events are due, or 0; and whether that is all. */
	u64 due_ns;
	bool is_last_turn;
};

/* Add the rings of @stream that have records. Returns how many there are. */
u32 lanes_add(struct lanes *lanes, struct stream *stream);
/* How many lanes these rings are worth. */
u32 lanes_wanted(const struct lanes *lanes);
/* Empty the rings into the @count lanes that @encoder has been split into. */
void lanes_run(struct lanes *lanes, u32 count, const struct time_window *window,
	       struct encoder *encoder);
void lanes_release(struct lanes *lanes);

#endif
