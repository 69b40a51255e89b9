/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading XRay's basic-mode logs as traces. */
#ifndef XTRACE_XRAY_LOG_H
#define XTRACE_XRAY_LOG_H

#include "ctl/trace/reader.h"

/* Whether a file that starts so is an XRay log, in any mode. */
bool xray_log_recognize(const void *start, size_t size);

/*
 * @instr_map is the binary or the object mapping. If it is NULL, the one that
 * "export" leaves beside a log is taken.
 */
int xray_log_open(const char *path, const char *instr_map,
		  struct trace_reader **reader);

#endif
