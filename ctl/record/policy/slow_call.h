/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A call that has run longer than a trigger allows. */
#ifndef XTRACE_RECORD_POLICY_SLOW_CALL_H
#define XTRACE_RECORD_POLICY_SLOW_CALL_H

#include "ctl/util/base.h"

/* How many of a snapshot's slow calls are remembered. */
#define FIRING_CALLS 8

struct slow_call {
	u64 start;
	u64 end;
	/* Indexes into the catalog. */
	u32 function;
	u32 process;
	u32 tid;
	u32 stack;
	/* Of that process. */
	u32 pid;
	/* Its end was not timed, and may have come later. */
	bool is_bound;
};

#endif
