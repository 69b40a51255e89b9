/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why slow calls were slow: computing, faulting, waiting for a CPU, blocked. */
#ifndef XTRACE_ANALYSIS_VIEWS_WAITS_BLAME_H
#define XTRACE_ANALYSIS_VIEWS_WAITS_BLAME_H

#include "ctl/analysis/calls/calls.h"

enum blame_kind {
	BLAME_COMPUTING,
	BLAME_FAULTS,
	BLAME_RUNNABLE,
	BLAME_BLOCKED,
	BLAME_SUSPENDED,
};

/* What one or more calls spent on like waits. */
struct wait_cost {
	struct wait_cause cause;
	/* The innermost call meanwhile. */
	u32 function;
	/* Nanoseconds, or a number of faults. */
	u64 amount;
};

struct wait_costs {
	VEC(struct wait_cost) list;
};

/* The slow calls that have the same main cause. */
struct blame {
	enum blame_kind kind;
	/* With BLAME_BLOCKED, where; with BLAME_FAULTS, in which function. */
	u32 detail;
	u64 calls;
	/* By how much they outlasted an ordinary call, together. */
	u64 excess_ns;
	u64 faults;
	/* Of this cause alone: as a cost's, and in detail. */
	u64 amount;
	struct wait_costs costs;
};

/* The largest excess first. All zeroes is an empty list. */
struct blames {
	VEC(struct blame) list;
};

/*
 * Find the cause of each call of a @chosen function that took over @over_ns.
 * Reads the trace twice, from its start.
 */
int blames_read(struct blames *blames, struct trace_reader *reader,
		const bool *chosen, u64 over_ns);
void blames_release(struct blames *blames);

/* The largest of a blame's costs; NULL for BLAME_COMPUTING. */
const struct wait_cost *blame_main_cost(const struct blame *blame);

#endif
