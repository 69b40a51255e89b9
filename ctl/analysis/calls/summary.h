/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The figures of hidden calls, as the data of an EVENT_SUMMARY. They add up. */
#ifndef XTRACE_ANALYSIS_CALLS_SUMMARY_H
#define XTRACE_ANALYSIS_CALLS_SUMMARY_H

#include "ctl/analysis/calls/stats.h"
#include "ctl/util/bytes.h"

/* Give @emit the data of one summary, or of several if it takes more. */
void summary_encode(const struct function_stats *stats,
		    void (*emit)(void *context, const struct bytes *data),
		    void *context);
/* @data may hold anything. Returns how many calls it added to @stats. */
u64 summary_add(struct function_stats *stats, const struct event_data *data);

#endif
