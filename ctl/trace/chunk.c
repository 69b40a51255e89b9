// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/trace/chunk.h"
#include "ctl/util/alloc.h"

struct chunk *chunk_new(enum chunk_type type, const void *payload, size_t size)
{
	struct chunk *chunk = xmalloc(sizeof(*chunk) + size);

	*chunk = (struct chunk){ .references = 1, .type = type, .size = size };
	memcpy(chunk->payload, payload, size);
	return chunk;
}

struct chunk *chunk_get(struct chunk *chunk)
{
	atomic_fetch_add(&chunk->references, 1);
	return chunk;
}

void chunk_put(struct chunk *chunk)
{
	if (atomic_fetch_sub(&chunk->references, 1) == 1)
		free(chunk);
}
