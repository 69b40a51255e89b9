/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The coding of events and catalogs in chunks. The encoder and the decoder both
 * guess each event from the eight before it, so that most need only the byte for
 * their time.
 */
#ifndef XTRACE_TRACE_CODEC_H
#define XTRACE_TRACE_CODEC_H

#include "ctl/trace/catalog.h"
#include "ctl/trace/format.h"
#include "ctl/trace/merge.h"
#include "ctl/trace/registers.h"

/* An event's first byte. Below TAG_LONG it is the time step itself. */
#define TAG_LONG	0xc0
#define LONG_STEP_LIMIT (0x20 << 8)
/* The low bits say which fields follow the time step, in this order. */
#define TAG_FIELDS     0xe0
#define FIELD_THREAD   BIT(0)
#define FIELD_FUNCTION BIT(1)
#define FIELD_SHAPE    BIT(2)
#define FIELD_STACK    BIT(3)
#define FIELD_AUX      BIT(4)

#define SLICE_MAX_EVENTS    (1U << 16)
#define SLICE_MAX_EVENTS_V1 (1U << 20)
#define HISTORY_SHIFT	    8
#define HISTORY_SHIFT_V1    22
#define GUESS_BITS	    12

/*
 * An event is predicted as the sum of a guess and a base, word by word. The guess
 * has the function, the stack's step, aux, the kind and the flags. The base has the
 * previous event's time, process, thread, stack and CPU. Their other members are 0.
 */
union event_words {
	struct event event;
	struct {
		u64 time;
		u64 function_process;
		u64 tid_stack;
		u64 rest;
	};
};

_Static_assert(sizeof(struct event) == 32 &&
		       offsetof(struct event, tid) == 16 &&
		       offsetof(struct event, stack) == 20,
	       "a stack's step must not carry into another member");

/* Each chunk starts with all zeroes. */
struct predictor {
	union event_words guesses[1 << GUESS_BITS];
	struct register_history registers;
	union event_words base;
	u64 history;
};

static inline size_t history_slot(u64 history)
{
	return history >> (64 - GUESS_BITS);
}

static inline u64 event_hash(u32 function, u8 kind)
{
	return ((u64)function * 4 + kind) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline u64 history_add(u64 history, u64 hash)
{
	return (history << HISTORY_SHIFT) + hash;
}

static inline bool is_predicted(const union event_words *base,
				const union event_words *guess,
				const union event_words *actual)
{
	return actual->function_process - base->function_process ==
		       guess->function_process &&
	       actual->tid_stack - base->tid_stack == guess->tid_stack &&
	       actual->rest - base->rest == guess->rest;
}

/*
 * The encoder's shortcut, where nearly all events go: from @first on, store the tags
 * of those that take one byte and no data. Returns how many it took.
 */
size_t put_plain_events(struct predictor *predictor, u8 *tags,
			const struct event *first, const struct event *end);

/* From rounds to chunks of events. */
struct encoder;

/* Chunks are sized so that many of them fit in @room bytes. */
struct encoder *encoder_new(u64 room, chunk_sink_t *sink, void *context);
/* Batches may mix processes and CPUs, and have any length. */
void encoder_put(struct encoder *encoder, const struct round *round);
/* End the current chunk, unless it has neither events nor time. */
void encoder_flush(struct encoder *encoder);
/* How much time the current chunk covers. */
u64 encoder_pending_ns(const struct encoder *encoder);
void encoder_free(struct encoder *encoder);

/*
 * Encoding what follows @watermark on several threads. After encoder_split(), each lane
 * below @count, which is less than MAX_LANES, has an encoder that one thread may put
 * rounds to and must then flush. @encoder itself is the last lane. The sink gets the
 * chunks of all, as a group, in encoder_join().
 */
void encoder_split(struct encoder *encoder, u32 count, u64 watermark);
struct encoder *encoder_lane(struct encoder *encoder, u32 lane);
void encoder_join(struct encoder *encoder);

/* From any bytes to valid batches. All zeroes, with the first two, is a new one. */
struct decoder {
	const struct catalog *catalog;
	u32 version;
	struct cursor cursor;
	/* In the slice's data. Version 1 has that among the events instead. */
	struct cursor data_cursor;
	u64 watermark;
	VEC(struct event) events;
	VEC(struct batch) runs;
	struct bytes data;
	struct merger merger;
	/* A guess's time holds its hash, which decoding the next event needs. */
	struct predictor predictor;
	/* For each guess: it is a valid call event, and has no data. */
	bool is_plain[1 << GUESS_BITS];
};

void decoder_start(struct decoder *decoder, const u8 *payload, size_t size,
		   u64 start);
/*
 * Decode a slice, which may be empty. Returns 1, 0 at the end of the chunk, or
 * -EBADMSG, silently, which also ends the chunk.
 */
int decoder_next(struct decoder *decoder, struct batch *batch);
void decoder_release(struct decoder *decoder);

/* How much of a catalog has been stored. All zeroes is none of it. */
struct catalog_progress {
	u32 info_checksum;
	size_t objects;
	size_t functions;
	size_t processes;
	size_t threads;
	size_t clocks;
	size_t described;
	size_t locations;
	size_t located;
	size_t backtraces;
	size_t labels;
};

/* Give @sink what is new in @catalog, if anything. */
void catalog_store(const struct catalog *catalog,
		   struct catalog_progress *progress, chunk_sink_t *sink,
		   void *context);

/*
 * Add a chunk's records, which may hold anything. Returns -EBADMSG, silently, if
 * some make no sense or build on a chunk that is missing.
 */
int catalog_load(struct catalog *catalog, const u8 *payload, size_t size);

#endif
