/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frame of a trace file. Documentation/trace-format.rst explains it. */
#ifndef XTRACE_TRACE_FORMAT_H
#define XTRACE_TRACE_FORMAT_H

#include <stdatomic.h>
#include <zlib.h>
#include <zstd.h>

#include "ctl/util/bytes.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	       "trace files are little-endian, and read in place");

#define TRACE_MAGIC   "\x89XTRACE\n"
#define TRACE_VERSION 2

struct file_header {
	char magic[8];
	u32 version;
	u32 checksum;
};

#define CHUNK_MAGIC "\xf7XTC"
/* Of a payload, compressed or not. */
#define CHUNK_MAX_SIZE (4U << 20)

enum chunk_type {
	CHUNK_CATALOG = 1,
	CHUNK_EVENTS = 2,
	/* Its payload is a byte, an enum trace_end. */
	CHUNK_END = 3,
};

#define CHUNK_COMPRESSED BIT(0)
/* A reader that does not know the type must refuse the file. */
#define CHUNK_ESSENTIAL BIT(1)
/*
 * Chunks of events follow each other in time, except within a group. That has the
 * chunks of several lanes, which were encoded side by side, ordered by their start
 * and then their lane. These two flags link the chunks of a group.
 */
#define CHUNK_WITH_PREVIOUS BIT(2)
#define CHUNK_WITH_NEXT	    BIT(3)
#define MAX_LANES	    64

struct chunk_header {
	char magic[4];
	u16 type;
	u16 flags;
	/* Counts the file's chunks from 0. */
	u32 sequence;
	u32 stored_size;
	u32 size;
	u32 payload_checksum;
	/* The watermark from which its events' times count. */
	u64 start;
	u32 lane;
	u32 checksum;
};

_Static_assert(sizeof(struct file_header) == 16, "no padding");
_Static_assert(sizeof(struct chunk_header) == 40, "no padding");

static inline u32 checksum(const void *data, size_t size)
{
	return crc32_z(0, data, size);
}

/* Both headers end with the checksum of what precedes it. */
#define header_checksum(header) \
	checksum(header, sizeof(*(header)) - sizeof(u32))

/* A chunk in memory, on its way to one or several files. */
struct chunk {
	atomic_uint references;
	enum chunk_type type;
	u16 flags;
	u16 lane;
	/* Most of it is events' data, which repeats itself far more than times do. */
	bool is_mostly_data;
	/* The watermarks before and after its events. */
	u64 start;
	u64 end;
	/* Of the payload as it is, and once decompressed. */
	size_t size;
	size_t full_size;
	u8 payload[];
};

/* Takes over a reference to @chunk. */
typedef void chunk_sink_t(void *context, struct chunk *chunk);

static inline struct chunk *chunk_new(enum chunk_type type, const void *payload,
				      size_t size)
{
	struct chunk *chunk = xmalloc(sizeof(*chunk) + size);

	*chunk = (struct chunk){
		.references = 1, .type = type, .size = size, .full_size = size
	};
	memcpy(chunk->payload, payload, size);
	return chunk;
}

static inline struct chunk *chunk_get(struct chunk *chunk)
{
	atomic_fetch_add(&chunk->references, 1);
	return chunk;
}

static inline void chunk_put(struct chunk *chunk)
{
	if (atomic_fetch_sub(&chunk->references, 1) == 1)
		free(chunk);
}

/*
 * Returns a reference to @chunk in its smallest form. *@zstd starts as NULL, and is
 * the caller's to free.
 */
struct chunk *chunk_compress(ZSTD_CCtx **zstd, struct chunk *chunk);

/* Finding the sound chunks of a file that may be cut or damaged. */
struct scanner {
	int fd;
	u64 size;
	/* Where the next chunk should be, and its number. */
	u64 offset;
	u32 sequence;
	/* The current chunk. */
	struct chunk_header header;
	/* Something is missing just before it. */
	bool after_damage;
	struct bytes stored;
	ZSTD_DCtx *zstd;
};

void scanner_init(struct scanner *scanner, int fd, u64 size);
void scanner_rewind(struct scanner *scanner);
/* Move to the next chunk whose header is sound. False at the end of the file. */
bool scanner_next(struct scanner *scanner);
/* Check and unpack its payload. False if that is damaged or cannot be read. */
bool scanner_load(struct scanner *scanner, struct bytes *payload);
void scanner_release(struct scanner *scanner);

#endif
