/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing trace files. Documentation/trace-format.rst has the format. */
#ifndef XTRACE_TRACE_WRITER_H
#define XTRACE_TRACE_WRITER_H

#include "ctl/trace/catalog.h"
#include "ctl/trace/event.h"

struct trace_writer;

/*
 * Create @path with mode 0600, keeping an existing file as @path.old. The
 * writer reads @catalog only inside the calls below, and stores what is new.
 */
int trace_writer_open(const char *path, u64 max_size,
		      const struct catalog *catalog,
		      struct trace_writer **writer);

/*
 * Encode @round; another thread compresses and writes it. An empty round only
 * moves time on, which sends events older than a second to the disk. Returns
 * -EFBIG, silently, once the file is as large as it may get.
 */
int trace_writer_put(struct trace_writer *writer, const struct round *round);

/* How many bytes the file has so far. */
u64 trace_writer_size(const struct trace_writer *writer);

/* Store the rest, mark the trace complete and free @writer. */
int trace_writer_close(struct trace_writer *writer);

/* From now on take only files: a pipe or a device may block for good. */
void trace_output_refuse_pipes(void);

#endif
