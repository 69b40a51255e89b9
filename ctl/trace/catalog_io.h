/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A catalog as chunks of records. */
#ifndef XTRACE_TRACE_CATALOG_IO_H
#define XTRACE_TRACE_CATALOG_IO_H

#include "ctl/trace/catalog.h"
#include "ctl/trace/chunk.h"

/* How much of a catalog has been stored. All zeroes is none of it. */
struct catalog_progress {
	u32 info_checksum;
	size_t objects;
	size_t functions;
	size_t processes;
	size_t threads;
	size_t clocks;
	size_t described;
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
