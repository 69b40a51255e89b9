/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading xtrace's own format. */
#ifndef XTRACE_TRACE_FILE_READER_H
#define XTRACE_TRACE_FILE_READER_H

#include "ctl/trace/reader.h"

/* @fd starts with TRACE_MAGIC. On success the reader owns it. */
int file_reader_open(int fd, const char *path, u64 size,
		     struct trace_reader **reader);

#endif
