/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frame of a trace file. Documentation/trace-format.rst explains it. */
#ifndef XTRACE_TRACE_FORMAT_H
#define XTRACE_TRACE_FORMAT_H

#include <stddef.h>
#include <zlib.h>

#include "ctl/util/base.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	       "trace files are little-endian, and read in place");

#define TRACE_MAGIC   "\x89XTRACE\n"
#define TRACE_VERSION 1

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
	u32 reserved;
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

#endif
