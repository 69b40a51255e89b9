/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an event costs a target, found by tracing a function of our own. */
#ifndef XTRACE_RECORD_SOURCE_CALIBRATE_H
#define XTRACE_RECORD_SOURCE_CALIBRATE_H

#include "uapi/xtrace_ring.h"
#include "ctl/util/base.h"

/* In picoseconds. */
struct event_costs {
	u32 timed_ps;
	u32 counted_ps;
	u32 shed_ps;
	/* If this process may not patch itself, they are those of a slow machine. */
	bool is_measured;
};

/* Call it once, before any thread starts. It leaves two arenas behind. */
void calibrate(void);
struct event_costs event_costs(enum xtrace_protocol protocol);

#endif
