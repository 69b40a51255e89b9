// SPDX-License-Identifier: GPL-2.0-or-later
#define ZSTD_STATIC_LINKING_ONLY
#include "ctl/trace/format.h"

/*
 * Compressing takes CPU time that the rings' reader needs, so the faster events come,
 * the less of it is done. Seeking repeats takes 3 ns a byte, and may have 1% of a CPU.
 */
#define USUAL_LEVEL	  1
#define FLOOD_LEVEL	  (-1000)
#define FLOOD_NS_PER_BYTE 300
/* Data is nearly all repeats, so it has them sought for as long as that can be done. */
#define TORRENT_NS_PER_BYTE 10

static bool is_faster(const struct chunk *chunk, u64 ns_per_byte)
{
	return chunk->type == CHUNK_EVENTS &&
	       (chunk->end - chunk->start) / ns_per_byte < chunk->size;
}

static bool is_flood(const struct chunk *chunk)
{
	return !chunk->is_mostly_data && is_faster(chunk, FLOOD_NS_PER_BYTE);
}

static bool is_torrent(const struct chunk *chunk)
{
	return chunk->is_mostly_data && is_faster(chunk, TORRENT_NS_PER_BYTE);
}

struct chunk *chunk_compress(ZSTD_CCtx **zstd, struct chunk *chunk)
{
	struct chunk *small;
	size_t size;

	if (chunk->flags & CHUNK_COMPRESSED || is_torrent(chunk))
		return chunk_get(chunk);
	if (!*zstd)
		*zstd = must_alloc(ZSTD_createCCtx());
	ZSTD_CCtx_reset(*zstd, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(*zstd, ZSTD_c_compressionLevel,
			       is_flood(chunk) ? FLOOD_LEVEL : USUAL_LEVEL);
	/* Fast levels would otherwise give up Huffman coding too. */
	ZSTD_CCtx_setParameter(*zstd, ZSTD_c_literalCompressionMode,
			       ZSTD_ps_enable);

	small = xmalloc(sizeof(*small) + chunk->size);
	size = ZSTD_compress2(*zstd, small->payload, chunk->size,
			      chunk->payload, chunk->size);
	if (ZSTD_isError(size)) {
		free(small);
		return chunk_get(chunk);
	}
	*small = (struct chunk){
		.references = 1,
		.type = chunk->type,
		.flags = chunk->flags | CHUNK_COMPRESSED,
		.lane = chunk->lane,
		.start = chunk->start,
		.end = chunk->end,
		.size = size,
		.full_size = chunk->size,
	};
	return xreallocarray(small, 1, sizeof(*small) + size);
}
