/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an event costs a target, found by tracing a function of our own. */
#ifndef XTRACE_RECORD_SOURCE_CALIBRATE_H
#define XTRACE_RECORD_SOURCE_CALIBRATE_H

#include "uapi/xtrace_ring.h"
#include "ctl/util/base.h"

/* Call it once, before any thread starts. It leaves two arenas behind. */
void calibrate(void);
/* In picoseconds; 0 if this process may not patch itself. */
u32 event_cost_ps(enum xtrace_protocol protocol);

#endif
