/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turning one ring's records into events, trusting none of its memory. */
#ifndef XTRACE_RECORD_DRAIN_RING_H
#define XTRACE_RECORD_DRAIN_RING_H

#include "ctl/process/process.h"
#include "ctl/record/drain/site_map.h"
#include "ctl/record/drain/vforks.h"
#include "ctl/trace/catalog.h"
#include "ctl/trace/event.h"
#include "ctl/util/parallel.h"
#include "ctl/util/workqueue.h"

/*
 * Turning cycle counts into CLOCK_MONOTONIC. Each look at the rings samples both
 * clocks, and the events since the last look are interpolated between the two
 * samples. So no frequency is assumed, and no error builds up.
 */
struct time_window {
	struct clock_sample start;
	struct clock_sample end;
	u64 ticks;
	u32 multiplier;
	unsigned int shift;
};

void window_init(struct time_window *window);
/* Move on to the time from the window's end until now. */
void window_advance(struct time_window *window);

/* Ticks from the window's start to a record's truncated @counter. */
static inline s64 window_offset(const struct time_window *window, u64 counter)
{
	const int unused = 64 - XTRACE_COUNTER_BITS;

	return (s64)((counter - window->start.counter) << unused) >> unused;
}

/* Whether a record's counter has too few bits to be placed in the window. */
static inline bool window_is_ambiguous(const struct time_window *window)
{
	return window->ticks >> (XTRACE_COUNTER_BITS - 2);
}

/* @offset is at most the window's ticks. */
static inline u64 window_time(const struct time_window *window, u64 offset)
{
	return window->start.monotonic_ns +
	       (offset * window->multiplier >> window->shift);
}

/* The time of a truncated @counter, or of the window's nearer edge. */
static inline u64 window_place(const struct time_window *window, u64 counter)
{
	s64 offset = max(window_offset(window, counter), (s64)0);

	return window_time(window, min((u64)offset, window->ticks));
}

/* The time of a whole @counter, or of the window's nearer edge. */
u64 window_clamp(const struct time_window *window, u64 counter);

/* The names of a process's threads, and noticing when they end. */
struct threads {
	struct catalog *catalog;
	/* The process's index there. */
	u32 process;
	/* What /proc listed last, by id in our pid namespace. */
	struct map listed;
	/* The ids in recorded events, but for threads that are known to be gone. */
	struct map active;
	/* An id has turned up since the last refresh. */
	bool has_news;
	u32 generation;
	/* What count_threads() gave before the last refresh. */
	u64 census;
	/* After a raw clone, libc still holds the parent's thread id. */
	u32 stale_tid;
	u32 true_tid;
};

/* Take note of the id in a record, and return the thread's true one. */
u32 threads_notice(struct threads *threads, u32 tid);

/* Name the threads in the catalog, and pass each that has gone to @ended. */
void threads_refresh(struct threads *threads, const struct process *process,
		     struct workqueue *queue,
		     void (*ended)(void *context, u32 tid), void *context);
/* Whether a refresh would find a thread that has begun or ended. It is cheap. */
bool threads_have_changed(const struct threads *threads,
			  const struct process *process);
/* Give @alive a key for each thread: its process's index above its id. */
void threads_list_alive(const struct threads *threads, struct map *alive);
void threads_release(struct threads *threads);

/* Small enough for a buffer to stay in cache from decoding to encoding. */
#define RING_BUFFER_EVENTS 4096
/* Its data may exceed this by one record. */
#define RING_BUFFER_DATA (60U << 10)

/* Fetch once what the process can change. */
#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

#define INFO_COUNTED   ((u32)XTRACE_RECORD_COUNTED << 24)
#define INFO_UNSTAMPED ((u32)XTRACE_RECORD_UNSTAMPED << 24)
#define INFO_LONG      ((u32)XTRACE_RECORD_LONG << 24)

static inline bool record_type_is_probed(u32 type)
{
	return type == (XTRACE_RECORD_ENTER_VALUES | XTRACE_RECORD_PROBED) ||
	       type == (XTRACE_RECORD_EXIT_VALUES | XTRACE_RECORD_PROBED);
}

/* What all the rings of an attachment have in common. */
struct ring_context {
	struct xtrace_rings shape;
	/* As in struct xtrace_ring. */
	u32 reserve;
	/* Several threads read rings, so they use the next three only under this. */
	pthread_mutex_t *lock;
	struct site_map *sites;
	struct vforks *vforks;
	/* Rings that processes share have a @roster in place of @threads. */
	struct threads *threads;
	struct roster *roster;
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
	u64 shed_seen;
	u64 last_time;
	/* The latest stamp in this look, as ticks into the window. */
	u64 offset;
	/*
	 * The events that the sites' records stand for, by the low bits of their
	 * number. A template's stack is the correction, and its tid is the negated
	 * info of the records for which it holds, without INFO_UNSTAMPED.
	 */
	struct event *templates;
	u32 nr_templates;
	u32 nr_resets;
	/* The id in this buffer's last record, and the thread's true one. */
	u32 record_tid;
	u32 tid;
	/* Of the record that is being decoded. */
	u64 record_time;

	/* Found during this look. */
	bool damaged;
	u32 nr_late;
	u32 nr_early;

	/* The buffer, and the part of it that is still to be taken. */
	struct event *events;
	u32 count;
	u32 nr_unstamped;
	u8 *data;
	u32 data_used;
	struct batch waiting;
};

struct ring_loss {
	u64 count;
	u64 since;
	u64 until;
	/* Besides those, the events of sites that are shed. */
	u64 shed;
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

/* The one that holds for @info, if there is one. */
static inline struct event *ring_template(const struct ring_reader *reader,
					  u32 info)
{
	return &reader->templates[info & (reader->nr_templates - 1)];
}

/* Replace the buffer with up to @limit more events of @window. */
void ring_refill(struct ring_reader *reader, const struct time_window *window,
		 u32 limit);

/*
 * ring_refill()'s shortcuts, where nearly all records go. They decode records that
 * have a template, come from the same thread as the last and lie within @window,
 * from the @size bytes at @slots, until the buffer has @limit events. The first takes
 * those of one slot, and the second those with all arguments or results. They return
 * how many bytes that was.
 */
u32 ring_decode_plain(struct ring_reader *reader,
		      const struct time_window *window, const __u64 *slots,
		      u32 size, u32 limit);
u32 ring_decode_values(struct ring_reader *reader,
		       const struct time_window *window, const __u64 *slots,
		       u32 size, u32 limit);

/* Take what is buffered up to @watermark. */
struct batch ring_take(struct ring_reader *reader, u64 watermark);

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
