/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How much a function's figures vary within one trace.
 *
 * Its complete calls are cut, in order, into 8 to 16 parts of equal size. A
 * figure's range is the middle half of the parts' values, so one stall or a slow
 * start does not widen it, and a drift that lasts does.
 */
#ifndef XTRACE_ANALYSIS_VIEWS_NOISE_H
#define XTRACE_ANALYSIS_VIEWS_NOISE_H

#include "ctl/analysis/calls/stats.h"

#define NOISE_MAX_PARTS 16

struct noise_part {
	struct histogram durations;
	u64 self_ns;
	/* When its first call ended, and its last. */
	u64 first;
	u64 last;
};

/* All zeroes is an empty one. */
struct noise {
	VEC(struct noise_part) parts;
	/* A full part has 2 to the power of this many calls. */
	unsigned int shift;
	/* Sums over the calls, with those of summaries in @self_ns. */
	u64 self_ns;
	u64 events;
	u64 self_events;
	/* The parts lack the calls that --min-duration left out. */
	bool has_summaries;
};

/* From 0 to infinity if there are too few calls to tell. */
struct range {
	double low;
	double high;
};

void noise_add(struct noise *noise, const struct call *call);
void noise_release(struct noise *noise);

/* Of the mean self time and duration. */
struct range noise_of_self(const struct noise *noise);
struct range noise_of_total(const struct noise *noise);
/* Of the calls in a second. */
struct range noise_of_rate(const struct noise *noise);
/* @stats has all the calls. The range also allows for their being a sample. */
struct range noise_of_quantile(const struct noise *noise,
			       const struct function_stats *stats,
			       double quantile);

#endif
