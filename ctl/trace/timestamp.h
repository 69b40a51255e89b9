/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Points in a trace's time, as people write and read them. */
#ifndef XTRACE_TRACE_TIMESTAMP_H
#define XTRACE_TRACE_TIMESTAMP_H

#include "ctl/trace/catalog.h"

struct timestamp_text {
	char text[48];
};

/* Seconds since recording began or the local date and time, to a microsecond. */
struct timestamp_text pretty_timestamp(const struct catalog *catalog, u64 time,
				       bool wall_clock);

/* Fails if the trace cannot tell the time of day. */
int require_wall_clock(const struct catalog *catalog);

/*
 * Turn "1.5s" since recording began, or a local "14:03:07.25" with or without a
 * date before it, into an event time, which is never 0.
 */
int parse_timestamp(const char *what, const char *text,
		    const struct catalog *catalog, u64 *time);

#endif
