/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Percentiles that allow for calls without a duration.
 *
 * A long call is likelier than a short one to meet a loss, or the end of its
 * function's tracing, so the calls that keep a duration are no fair sample. A
 * percentile is known only if it hardly matters how long the others took.
 */
#ifndef XTRACE_ANALYSIS_CALLS_LATENCY_H
#define XTRACE_ANALYSIS_CALLS_LATENCY_H

#include "ctl/analysis/calls/stats.h"
#include "ctl/util/text.h"
#include "ctl/util/units.h"

/* The calls without a duration move a known percentile by at most this much. */
#define LATENCY_TOLERANCE 0.05

enum certainty {
	LATENCY_UNKNOWN,
	LATENCY_AT_LEAST,
	LATENCY_KNOWN,
};

struct latency {
	/* 0 if it is unknown. */
	u64 ns;
	enum certainty certainty;
};

/* The minimum is @quantile 0, and the maximum 1. */
struct latency latency_at(const struct function_stats *stats, double quantile);

/* "1.20 ms", ">1.20 ms" or "-". */
struct pretty pretty_latency(struct latency latency);
/* Set @key, to null unless it is known. A bound goes under "at_least". */
void latency_to_json(json_t *object, const char *key, struct latency latency);

#endif
