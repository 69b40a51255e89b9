/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Decoding the chunks that are open at one time: mostly one, and within a group one
 * of each lane. The slowest, which has the earliest watermark, is always the next to
 * be decoded further, and the others' events wait until it has passed them.
 */
#ifndef XTRACE_TRACE_OVERLAP_H
#define XTRACE_TRACE_OVERLAP_H

#include "ctl/trace/codec.h"

struct open_chunk {
	u32 lane;
	/* The next chunk must be opened before this one is decoded. */
	bool awaits_next;
	struct bytes payload;
	struct decoder decoder;
	/* Decoded, and not yet taken. */
	struct batch waiting;
};

/* All zeroes, with the first two, is a new one. */
struct overlap {
	const struct catalog *catalog;
	u32 version;
	/* The first @nr_open, by lane and then by age. The rest are spare. */
	VEC(struct open_chunk *) chunks;
	size_t nr_open;
	VEC(struct batch) taken;
	struct merger merger;
};

/* Whether overlap_next() has to wait for overlap_open(). */
bool overlap_needs_chunk(const struct overlap *overlap);
/* Open the chunk that @scanner is at. False if it is damaged, or one too many. */
bool overlap_open(struct overlap *overlap, struct scanner *scanner);

/*
 * Get the next events, if there are any yet, and move *@watermark on. Returns false
 * if a chunk makes no sense.
 */
bool overlap_next(struct overlap *overlap, struct batch *batch, u64 *watermark);

static inline void overlap_close_all(struct overlap *overlap)
{
	overlap->nr_open = 0;
}

void overlap_release(struct overlap *overlap);

#endif
