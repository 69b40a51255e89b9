// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/trace/overlap.h"

static size_t find_slowest(const struct overlap *overlap)
{
	struct open_chunk *const *chunks = overlap->chunks.items;
	size_t slowest = 0;

	for (size_t i = 1; i < overlap->nr_open; i++)
		if (chunks[i]->decoder.watermark <
		    chunks[slowest]->decoder.watermark)
			slowest = i;
	return slowest;
}

bool overlap_needs_chunk(const struct overlap *overlap)
{
	return !overlap->nr_open ||
	       overlap->chunks.items[find_slowest(overlap)]->awaits_next;
}

static struct open_chunk *spare_chunk(struct overlap *overlap)
{
	if (overlap->nr_open == overlap->chunks.count) {
		struct open_chunk *chunk = xcalloc(1, sizeof(*chunk));

		chunk->decoder.catalog = overlap->catalog;
		chunk->decoder.version = overlap->version;
		vec_push(&overlap->chunks, chunk);
	}
	return overlap->chunks.items[overlap->nr_open];
}

bool overlap_open(struct overlap *overlap, struct scanner *scanner)
{
	const struct chunk_header *header = &scanner->header;
	struct open_chunk *chunk = spare_chunk(overlap);
	struct open_chunk **chunks = overlap->chunks.items;
	size_t place = overlap->nr_open;

	if (place > MAX_LANES || !scanner_load(scanner, &chunk->payload))
		return false;
	for (size_t i = 0; i < overlap->nr_open; i++)
		chunks[i]->awaits_next = false;
	chunk->lane = header->lane;
	chunk->awaits_next = overlap->version > 1 &&
			     header->flags & CHUNK_WITH_NEXT;
	chunk->waiting = (struct batch){};
	decoder_start(&chunk->decoder, chunk->payload.items,
		      chunk->payload.count, header->start);

	for (; place && chunks[place - 1]->lane > chunk->lane; place--)
		chunks[place] = chunks[place - 1];
	chunks[place] = chunk;
	overlap->nr_open++;
	return true;
}

static void close_chunk(struct overlap *overlap, size_t place)
{
	struct open_chunk **chunks = overlap->chunks.items;
	struct open_chunk *chunk = chunks[place];

	for (overlap->nr_open--; place < overlap->nr_open; place++)
		chunks[place] = chunks[place + 1];
	chunks[place] = chunk;
}

/* Take all that nothing yet to be decoded can come before. */
static void take(struct overlap *overlap, struct batch *batch, u64 *watermark)
{
	size_t slowest = find_slowest(overlap);

	*watermark = overlap->chunks.items[slowest]->decoder.watermark;
	overlap->taken.count = 0;
	for (size_t i = 0; i < overlap->nr_open; i++) {
		struct batch *waiting = &overlap->chunks.items[i]->waiting;
		size_t count = batch_count_before(waiting,
						  *watermark + (i <= slowest));

		if (count)
			vec_push(&overlap->taken, batch_take(waiting, count));
	}
	merge_round(&overlap->merger,
		    &(struct round){ .batches = overlap->taken.items,
				     .nr_batches = overlap->taken.count },
		    batch);
}

bool overlap_next(struct overlap *overlap, struct batch *batch, u64 *watermark)
{
	size_t slowest = find_slowest(overlap);
	struct open_chunk *chunk = overlap->chunks.items[slowest];
	int ret = decoder_next(&chunk->decoder, &chunk->waiting);

	*batch = (struct batch){};
	if (!ret)
		close_chunk(overlap, slowest);
	if (ret >= 0 && overlap->nr_open)
		take(overlap, batch, watermark);
	return ret >= 0;
}

void overlap_release(struct overlap *overlap)
{
	vec_for_each(chunk, &overlap->chunks) {
		decoder_release(&(*chunk)->decoder);
		vec_free(&(*chunk)->payload);
		free(*chunk);
	}
	vec_free(&overlap->chunks);
	vec_free(&overlap->taken);
	merger_release(&overlap->merger);
}
