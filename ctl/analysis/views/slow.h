/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The mean slow call of a function beside its mean ordinary one. These are figures
 * for scripts and for --all; the causes are the finding's to name.
 */
#ifndef XTRACE_ANALYSIS_VIEWS_SLOW_H
#define XTRACE_ANALYSIS_VIEWS_SLOW_H

#include "ctl/analysis/calls/coverage.h"
#include "ctl/analysis/views/scope.h"

/* Why slow calls were slow: computing, faulting, waiting for a CPU, blocked. */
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
 * Sort the calls of @function that took over @over_ns by their main state.
 * Reads the trace twice, from its start.
 */
int blames_read(struct blames *blames, struct trace_reader *reader,
		u32 function, u64 over_ns);
void blames_release(struct blames *blames);

/* The largest of a blame's costs; NULL for BLAME_COMPUTING. */
const struct wait_cost *blame_main_cost(const struct blame *blame);

enum slow_group {
	SLOW_ORDINARY,
	SLOW_SLOW,
	NR_SLOW_GROUPS,
};

enum slow_threshold {
	SLOW_OVER_GIVEN,
	SLOW_OVER_P99,
	/* The p99 of the calls that have a duration, which is not the function's. */
	SLOW_OVER_BIASED_P99,
	/* No call is over the p99, so the longest are set against the rest. */
	SLOW_OVER_RUNNER_UP,
};

/* One function's part in the calls of one group. */
struct slow_part {
	/* In how many of them it was being traced. */
	u64 watched;
	/* In how many of them it appears, and how often in all. */
	u64 appears;
	u64 calls;
	/* In how many of those it was timed, and not only counted. */
	u64 timed;
	/* Its mean self time in one of them, less the cost of tracing. */
	u64 self_ns;
};

struct slow_cause {
	u32 function;
	/* How much more self time it has in a slow call, on average. */
	u64 excess_ns;
	/* Its mean self time in the slow calls that it appears in. */
	u64 each_ns;
	/* It seldom runs in ordinary calls, and takes long enough to matter. */
	bool stands_out;
	struct slow_part parts[NR_SLOW_GROUPS];
};

/* A function that has calls without a duration in slow calls. */
struct slow_suspect {
	u32 function;
	/* The longest that one of them may have taken. */
	u64 bound_ns;
};

/* Only complete calls are compared. */
struct slow {
	u32 function;
	u64 over_ns;
	enum slow_threshold threshold;
	/* For how much of the time it was traced, and not only counted. */
	double coverage;
	/* How many functions were off during some slow call. */
	u32 nr_unwatched;
	u64 calls[NR_SLOW_GROUPS];
	u64 mean_ns[NR_SLOW_GROUPS];
	/* The rest, by outcome, and the age of the oldest still running. */
	u64 left_out[NR_CALL_OUTCOMES];
	u64 oldest_unfinished_ns;
	/* Of the rest, the one with the largest bound, which is its duration. */
	struct call bounded;

	/* Those with an excess, largest first. */
	VEC(struct slow_cause) causes;
	/* The excess that is the tracer's own, and that spent on no stack. */
	u64 tracing_ns;
	u64 suspended_ns;
	/* The excess that was spent waiting for a CPU, which is no function's. */
	u64 runnable_ns;
	/* The excess that is an untraced tail callee's, or the next caller's. */
	u64 unsure_ns;
	/* Those that may have taken much of it, the largest bound first. */
	VEC(struct slow_suspect) suspects;
	/* A copy of the longest call; its pointers are NULL. */
	struct call worst;
};

/* Whether it was timed for long enough to say what is usual. */
static inline bool slow_is_conclusive(const struct slow *slow)
{
	return !share_is_sliver(slow->coverage);
}

/*
 * Compare the calls of @function which took more than @over_ns with the others.
 * It was timed for @coverage of the time. Reads the trace twice.
 */
int slow_read(struct slow *slow, struct trace_reader *reader, u32 function,
	      double coverage, u64 over_ns);
void slow_release(struct slow *slow);

/* The first pass: set the threshold. */
int slow_survey(struct slow *slow, struct trace_reader *reader,
		const bool *chosen);

#endif
