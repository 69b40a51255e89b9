/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The file that chunks are written to, within a size limit. It takes every chunk
 * until one does not fit. It is then full, and takes only the catalog's. After a
 * failed write it takes none. The end chunk says which of these happened.
 */
#ifndef XTRACE_TRACE_OUTPUT_H
#define XTRACE_TRACE_OUTPUT_H

#include <pthread.h>

#include "ctl/trace/format.h"

struct trace_output {
	char *path;
	int fd;
	u64 max_size;
	_Atomic u64 size;
	/* A chunk did not fit, so no more events are stored. */
	atomic_bool is_full;
	/* The errno of the write that failed. */
	atomic_int error;
	u32 sequence;
	ZSTD_CCtx *zstd;
	struct bytes stored;
};

/* Create @path as trace_writer_open() describes it. */
int trace_output_open(struct trace_output *output, const char *path,
		      u64 max_size);

/*
 * These two are for the thread that trace_output_start_thread() starts, and silent.
 * No signal reaches it, so a closed pipe or a size limit is only an error.
 */
void trace_output_write(struct trace_output *output, struct chunk *chunk);
void trace_output_end(struct trace_output *output);
int trace_output_start_thread(pthread_t *thread, void *(*run)(void *context),
			      void *context);

/* Returns the error that stopped the writing, if any. */
int trace_output_check(struct trace_output *output);
/* The same, and release @output. */
int trace_output_close(struct trace_output *output);

#endif
