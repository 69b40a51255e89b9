/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an event costs a target, found by tracing a function of our own. */
#ifndef XTRACE_RECORD_SOURCE_CALIBRATE_H
#define XTRACE_RECORD_SOURCE_CALIBRATE_H

#include "uapi/xtrace_ring.h"
#include "ctl/util/base.h"

/* In picoseconds; 0, silently, if this process may not patch itself. */
u32 calibrate_event_cost(enum xtrace_protocol protocol);

#endif
