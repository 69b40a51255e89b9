/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a chunk of events, which may hold anything, to valid batches. */
#ifndef XTRACE_TRACE_DECODER_H
#define XTRACE_TRACE_DECODER_H

#include "ctl/trace/catalog.h"
#include "ctl/trace/coding.h"
#include "ctl/trace/merge.h"
#include "ctl/util/bytes.h"

/* All zeroes, with a catalog, is a new one. */
struct decoder {
	const struct catalog *catalog;
	struct cursor cursor;
	u64 watermark;
	VEC(struct event) events;
	VEC(struct batch) runs;
	struct bytes data;
	struct merger merger;
	struct predictor predictor;
	/* Of each guess, ready: the next event cannot be decoded before it. */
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

#endif
