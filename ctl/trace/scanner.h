/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding the sound chunks of a file that may be cut or damaged. */
#ifndef XTRACE_TRACE_SCANNER_H
#define XTRACE_TRACE_SCANNER_H

#include <zstd.h>

#include "ctl/trace/format.h"
#include "ctl/util/bytes.h"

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
	struct bytes payload;
	struct bytes stored;
	ZSTD_DCtx *zstd;
};

void scanner_init(struct scanner *scanner, int fd, u64 size);
void scanner_rewind(struct scanner *scanner);
/* Move to the next chunk whose header is sound. False at the end of the file. */
bool scanner_next(struct scanner *scanner);
/* Check and unpack its payload. False if that is damaged or cannot be read. */
bool scanner_load(struct scanner *scanner);
void scanner_release(struct scanner *scanner);

#endif
