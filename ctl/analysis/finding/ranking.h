/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The causes of many traces together, such as a day's snapshots. */
#ifndef XTRACE_ANALYSIS_FINDING_RANKING_H
#define XTRACE_ANALYSIS_FINDING_RANKING_H

#include "ctl/analysis/finding/finding.h"

/* The incidents of one unit that have one incident_cause(). */
struct ranked_cause {
	char *function;
	char *cause;
	u64 calls;
	u64 excess_ns;
	u32 nr_traces;
	/* The number of the last of those. */
	u32 last_trace;

	/* The incident with the longest call. */
	u64 worst_ns;
	char *text;
	char *path;
};

/* All zeroes is an empty one. */
struct ranking {
	/* The one that has cost the most time first. */
	VEC(struct ranked_cause) causes;
	u32 nr_traces;
	/* By the hashes of their names. */
	struct map machines;

	/* Snapshots overlap, and a stall is to count once. */
	struct stall_filter filter;
	struct map seen;
	u64 machine;
};

int ranking_add(struct ranking *ranking, struct trace_reader *reader,
		const char *path, const struct finding_options *options);
void ranking_release(struct ranking *ranking);

#endif
