/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Calls in groups, by their function and one captured value. */
#ifndef XTRACE_ANALYSIS_VIEWS_BY_VALUE_H
#define XTRACE_ANALYSIS_VIEWS_BY_VALUE_H
#include "ctl/analysis/calls/stats.h"
#include "ctl/analysis/views/scope.h"
#include "ctl/trace/captured.h"

/* The calls with any later value are put together. */
#define MAX_VALUE_GROUPS 10000

struct value_group {
	u32 function;
	/* NULL for the calls that have none, and for the rest. */
	struct captured *value;
	bool is_rest;
	struct function_stats stats;
	/* Those that took more than the limit. */
	u64 nr_slow;
};

/* Set the first four, and zero the rest. */
struct by_value {
	/* As it was recorded, but for its spaces; or "payload". */
	const char *expression;
	const struct scope *scope;
	/* Its functions are units of work, and need not have the value themselves. */
	bool takes_requests;
	/* UINT64_MAX if no call is slow. */
	u64 over_ns;

	u32 label;
	struct map by_hash;
	/* The most slow calls first, and then the most time. */
	VEC(struct value_group *) groups;
};

/* Reads the trace from its start. Release @by even if this fails. */
int by_value_read(struct by_value *by, struct trace_reader *reader);
void by_value_release(struct by_value *by);

#endif
