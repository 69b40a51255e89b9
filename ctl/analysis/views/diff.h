/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What changed for each function between two traces. */
#ifndef XTRACE_ANALYSIS_VIEWS_DIFF_H
#define XTRACE_ANALYSIS_VIEWS_DIFF_H

#include "ctl/analysis/calls/stats.h"
#include "ctl/util/glob.h"

enum diff_side {
	DIFF_BEFORE,
	DIFF_AFTER,
	NR_DIFF_SIDES,
};

enum diff_figure {
	DIFF_SELF,
	DIFF_TOTAL,
	DIFF_CALLS,
	DIFF_P50,
	DIFF_P99,
	NR_DIFF_FIGURES,
};

struct diff_row {
	/* These point into a catalog; @object is the later trace's, if it has it. */
	const char *name;
	const char *object;
	u64 figures[NR_DIFF_SIDES][NR_DIFF_FIGURES];
	/* Whether some call was complete, so that there are percentiles. */
	bool timed[NR_DIFF_SIDES];
};

struct diff {
	struct {
		u64 duration_ns;
		u64 events;
		u64 lost;
	} traces[NR_DIFF_SIDES];
	VEC(struct diff_row) rows;
};

/*
 * Pair the traces' functions by name and object, whatever the objects' folders
 * and versions. Those with the largest change in @order come first.
 */
int diff_read(struct diff *diff, struct trace_reader **readers,
	      const struct globs *functions, enum diff_figure order);
void diff_release(struct diff *diff);

#endif
