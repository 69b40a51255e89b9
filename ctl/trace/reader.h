/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading a stored trace, front to back, in bounded memory. */
#ifndef XTRACE_TRACE_READER_H
#define XTRACE_TRACE_READER_H

#include "ctl/trace/catalog.h"
#include "ctl/trace/event.h"

/* Why a trace stops where it does. Files store all but the last. */
enum trace_end {
	TRACE_END_COMPLETE,
	TRACE_END_MAX_SIZE,
	TRACE_END_WRITE_FAILED,
	TRACE_END_CUT,
};

struct trace_reader;

struct trace_reader_ops {
	int (*next)(struct trace_reader *reader, struct batch *batch);
	int (*rewind)(struct trace_reader *reader);
	void (*close)(struct trace_reader *reader);
};

/* Each file format embeds this in its own state. */
struct trace_reader {
	const struct trace_reader_ops *ops;
	/*
	 * Complete once the trace is open. Every event's indexes are valid,
	 * but only calls, FUNCTION_OFF and _ON and summaries surely have a function.
	 */
	struct catalog catalog;
	/* The time up to which the trace has been read. */
	u64 watermark;
	enum trace_end end;
	/* For showing progress. */
	u64 bytes_read;
	u64 bytes_total;
};

/*
 * Get the next events of all processes and CPUs, merged in time order and valid
 * until the next call. Returns 1, 0 at the end, or a negative errno.
 */
static inline int trace_next(struct trace_reader *reader, struct batch *batch)
{
	return reader->ops->next(reader, batch);
}

static inline int trace_rewind(struct trace_reader *reader)
{
	return reader->ops->rewind(reader);
}

static inline void trace_close(struct trace_reader *reader)
{
	reader->ops->close(reader);
}

/* Read xtrace's own format. @fd starts with TRACE_MAGIC; on success it is the reader's. */
int file_reader_open(int fd, const char *path, u64 size,
		     struct trace_reader **reader);

#endif
