/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What report shows: the figures within a scope, by function and by thread. */
#ifndef XTRACE_ANALYSIS_VIEWS_PROFILE_H
#define XTRACE_ANALYSIS_VIEWS_PROFILE_H

#include "ctl/analysis/calls/latency.h"
#include "ctl/analysis/views/scope.h"

struct profile_thread {
	u32 process;
	/* 0 for the hidden calls of threads that were summed up together. */
	u32 tid;
	u64 events;
	/* From its first event to its last. */
	u64 span_ns;
	/* Self time, by whether the call had long silences or not. */
	u64 quiet_ns;
	u64 busy_ns;
	bool is_idle;
	/* A struct function_stats by function: all calls, and the quiet ones. */
	struct map functions;
	struct map quiet;
};

struct profile {
	/* First, so that a profile can be the context of stats_ops. */
	struct stats stats;

	/* Set these two, and the rest to zero. */
	const struct scope *scope;
	bool by_thread;

	u64 start;
	u64 end;
	enum trace_end why_ended;
	/* The chosen threads' hidden calls may be summed up with others'. */
	bool lacks_hidden;
	/* By process and id. Without @by_thread, only those that may be idle. */
	struct map threads;
	/* Of any one thread in scope. */
	u64 most_events;
	/* By function: the self time that it had in idle threads. */
	u64 *idle_ns;
};

enum profile_key {
	KEY_SELF,
	KEY_TOTAL,
	KEY_CALLS,
	KEY_MIN,
	KEY_P50,
	KEY_P90,
	KEY_P99,
	KEY_P999,
	KEY_MAX,
	KEY_NAME,
};

struct profile_row {
	const struct catalog_function *function;
	const struct function_stats *stats;
	u64 figures[KEY_NAME];
	/* From KEY_MIN on: whether each is a fact. */
	enum certainty certainties[KEY_NAME];
	/* The share of the time that the figures cover. */
	double coverage;
	/* Calls to a second of that time; NAN if unknown, or for one thread. */
	double rate;
	/* Nearly all of its self time is that of idle threads. */
	bool is_idle;
};

struct profile_rows {
	struct profile_row *items;
	size_t count;
	size_t capacity;
};

int profile_read(struct profile *profile, struct trace_reader *reader);
void profile_release(struct profile *profile);

/*
 * The functions that were called, in @thread or, for NULL, in any. The largest
 * @key comes first and idle functions last, unless it is their name.
 */
struct profile_rows profile_rows(const struct profile *profile,
				 const struct profile_thread *thread,
				 enum profile_key key);

/* What the budget or the target turned off, the most often called first. */
struct profile_rows profile_dropped_rows(const struct profile *profile);

static inline struct latency row_latency(const struct profile_row *row,
					 enum profile_key key)
{
	return (struct latency){ row->figures[key], row->certainties[key] };
}

/* The busiest first and the idle last, then NULL. Free the array. */
struct profile_thread **profile_threads(const struct profile *profile);

#endif
