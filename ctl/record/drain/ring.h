/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turning one ring's records into events, trusting none of its memory. */
#ifndef XTRACE_RECORD_DRAIN_RING_H
#define XTRACE_RECORD_DRAIN_RING_H

#include "ctl/record/drain/clock.h"
#include "ctl/record/drain/site_map.h"
#include "ctl/record/drain/threads.h"
#include "ctl/trace/event.h"

/* Small enough for a buffer to stay in cache from decoding to encoding. */
#define RING_BUFFER_EVENTS 4096

/* What all the rings of an attachment have in common. */
struct ring_context {
	struct xtrace_rings shape;
	struct site_map *sites;
	struct threads *threads;
	u32 process;
};

struct ring_reader {
	const struct ring_context *context;
	struct xtrace_ring *ring;
	/* Of all its events, or NO_CPU. */
	u16 cpu;
	/* The next record, and where this look ends. */
	u32 cursor;
	u32 head;
	/* Ticks into the window by which all up to head had been written. */
	u64 horizon;
	u64 lost_seen;
	u64 last_time;

	/* Found during this look. */
	bool damaged;
	u32 nr_late;
	u32 nr_early;

	/* Events from @next to @count are still to be taken. */
	struct event *events;
	u32 next;
	u32 count;
	u8 *data;
	u32 data_used;
};

struct ring_loss {
	u64 count;
	u64 since;
	u64 until;
};

void ring_reader_init(struct ring_reader *reader,
		      const struct ring_context *context, void *memory,
		      u32 cpu);
void ring_reader_release(struct ring_reader *reader);

/* See how far the ring is written, and what it lost. @window has just ended. */
void ring_look(struct ring_reader *reader, const struct time_window *window,
	       struct ring_loss *loss);

static inline bool ring_has_more(const struct ring_reader *reader)
{
	return reader->cursor != reader->head;
}

/* Replace the buffer with up to @limit more events of @window. */
void ring_refill(struct ring_reader *reader, const struct time_window *window,
		 u32 limit);

/* Whether this look's stamps show that the CPU's counter is not ours. */
bool ring_clock_is_off(const struct ring_reader *reader);

/* How many rings a process gets, and how large. */

/*
 * Set the number and size of @rings. A @requested size of 0 takes a share of
 * the memory that the @in_use bytes of the recorder's other rings leave over.
 * A process that @may_lock all its memory keeps the room to do so.
 */
int rings_choose_shape(const struct process *process, bool may_lock,
		       u32 requested, u64 in_use, struct xtrace_rings *rings);

#endif
