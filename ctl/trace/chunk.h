/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A chunk in memory, on its way to one or several files. */
#ifndef XTRACE_TRACE_CHUNK_H
#define XTRACE_TRACE_CHUNK_H

#include <stdatomic.h>

#include "ctl/trace/format.h"

struct chunk {
	atomic_uint references;
	enum chunk_type type;
	/* The watermarks before and after its events. */
	u64 start;
	u64 end;
	size_t size;
	u8 payload[];
};

/* Takes over a reference to @chunk. */
typedef void chunk_sink_t(void *context, struct chunk *chunk);

struct chunk *chunk_new(enum chunk_type type, const void *payload, size_t size);
struct chunk *chunk_get(struct chunk *chunk);
void chunk_put(struct chunk *chunk);

#endif
