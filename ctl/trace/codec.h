/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The coding of events and catalogs in chunks. The encoder and the decoder both
 * guess each event from the three before it, so that most need only the byte for
 * their time.
 */
#ifndef XTRACE_TRACE_CODEC_H
#define XTRACE_TRACE_CODEC_H

#include "ctl/trace/catalog.h"
#include "ctl/trace/format.h"
#include "ctl/trace/merge.h"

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

#define SLICE_MAX_EVENTS (1U << 20)
#define GUESS_BITS	 12

struct guess {
	u32 function;
	u32 stack_step;
	u32 aux;
	u8 kind;
	u8 flags;
	/* The decoder's own: it is valid, and has no data. */
	bool is_plain;
};

/* What the previous event leaves behind. */
struct coding_state {
	u64 history;
	u64 time;
	u32 process;
	u32 tid;
	u32 stack;
	u16 cpu;
};

/* Each chunk starts with all zeroes. */
struct predictor {
	struct coding_state state;
	struct guess guesses[1 << GUESS_BITS];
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
	return (history << 22) + hash;
}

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

/* From any bytes to valid batches. All zeroes, with a catalog, is a new one. */
struct decoder {
	const struct catalog *catalog;
	struct cursor cursor;
	u64 watermark;
	VEC(struct event) events;
	VEC(struct batch) runs;
	struct bytes data;
	struct merger merger;
	struct predictor predictor;
	/* Each guess's hash, kept ready since decoding the next event needs it. */
	u64 hashes[1 << GUESS_BITS];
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
