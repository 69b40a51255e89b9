/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Per-function figures, as every command counts them. */
#ifndef XTRACE_ANALYSIS_CALLS_STATS_H
#define XTRACE_ANALYSIS_CALLS_STATS_H

#include "ctl/analysis/calls/coverage.h"
#include "ctl/analysis/calls/histogram.h"
#include "ctl/util/bytes.h"

/* How many unfinished calls and gaps are kept in full. All are counted. */
#define STATS_MAX_LISTED 1000

struct function_stats {
	/* Entries, whatever became of them. */
	u64 calls;
	u64 total_ns;
	u64 self_ns;
	/* Of the complete calls alone. */
	struct histogram durations;
	u64 unwound;
	u64 unfinished;
	u64 spans_loss;
	u64 counted;
	u64 tail_untraced;
	/* The calls whose absence may bias @durations: see latency.h. */
	u64 missing;
	/* The calls that add nothing to @total_ns and @self_ns. */
	u64 timeless;
	/* How many of those have an upper bound, and the largest. */
	u64 bounded;
	u64 bound_ns;
	/* As a call's: what may belong to @self_ns too. */
	u64 unsure_ns;
	/* The parts of @total_ns and of @self_ns that were waits. */
	struct wait_sums waits;
	struct wait_sums self_waits;
};

struct unfinished_call {
	u32 function;
	u32 process;
	u32 tid;
	u32 depth;
	u64 start;
	u64 age_ns;
	/* It is only counted, so it may be younger. */
	bool is_untimed;
};

struct stats_gap {
	u64 start;
	/* UINT32_MAX for all of them. */
	u32 process;
	struct gap gap;
};

/* The first time that the overhead budget stopped a function in a process. */
struct dropped_function {
	u64 time;
	u32 function;
	u32 process;
	/* It was dropped before this snapshot begins, at @time. */
	bool is_earlier;
};

/* All zeroes is an empty one. */
struct stats {
	/* By catalog index. Functions past the count have had no call. */
	VEC(struct function_stats) functions;
	/* Call, custom and typed events. */
	u64 events;
	u64 lost;
	/* Those of @lost whose functions are known, as they were off. */
	u64 shed;
	/* Calls that the trace has only in summaries. */
	u64 hidden;
	/* Exits of calls that began before the trace. */
	u64 orphans;
	/* By enum gap_cause. */
	u64 nr_gaps[GAP_CLOCK + 1];
	VEC(struct stats_gap) gaps;
	/* The innermost open call of each thread, the oldest first. */
	VEC(struct unfinished_call) unfinished;
	u64 last_unfinished_thread;
	VEC(struct dropped_function) dropped;
	/* Which those are, by process and function. */
	struct map ever_dropped;
	/* Its owner starts and measures it, except in stats_read(). */
	struct coverage coverage;
};

/*
 * Callbacks whose context is a struct stats, for calls_new(). They leave the
 * consumer's words alone, so other consumers can pass their callbacks on.
 * A call is counted when it closes, and events when their thread ends.
 */
extern const struct calls_ops stats_ops;

/* Add a whole stored trace, with the summaries of --min-duration. */
int stats_read(struct stats *stats, struct trace_reader *reader);
/* Leaves it empty. */
void stats_release(struct stats *stats);

/* Never NULL; valid until the next call is added. */
static inline struct function_stats *stats_function(struct stats *stats,
						    u32 function)
{
	if (unlikely(function >= stats->functions.count)) {
		stats->functions.count = (size_t)function + 1;
		vec_reserve(&stats->functions, stats->functions.count);
	}
	return &stats->functions.items[function];
}

/*
 * Whether a call that is not complete lacks its duration because of how it ran.
 * Not so if its function was counted or off from the first, or the trace ended.
 */
static inline bool duration_is_missing(const struct call *call)
{
	if (call->flags & CALL_UNTIMED_ENTRY)
		return false;
	if (call->outcome == CALL_UNFINISHED)
		return call->flags & CALL_TRACING_OFF;
	return call->outcome != CALL_UNWOUND &&
	       call->outcome != CALL_ENTRY_ONLY;
}

/* For consumers that group calls their own way. */
static inline void function_stats_add(struct function_stats *stats,
				      const struct call *call)
{
	stats->calls++;
	stats->total_ns += call->total_ns;
	stats->self_ns += call->self_ns;
	stats->unsure_ns += call->unsure_ns;
	if (unlikely(call->flags & CALL_WAITED)) {
		wait_sums_add(&stats->waits, &call_waits(call)->total);
		wait_sums_add(&stats->self_waits, &call_waits(call)->self);
	}
	if (likely(call_is_complete(call))) {
		histogram_add(&stats->durations, call_duration(call));
		return;
	}
	stats->unwound += call->outcome == CALL_UNWOUND;
	stats->unfinished += call->outcome == CALL_UNFINISHED;
	stats->spans_loss += call->outcome == CALL_SPANS_LOSS;
	stats->counted += call->outcome == CALL_COUNTED;
	stats->tail_untraced += call->outcome == CALL_TAIL_UNTRACED;
	stats->timeless += !call_has_times(call);
	stats->missing += duration_is_missing(call);
}

/* The share of its calls that were not only counted. */
static inline double function_timed_share(const struct function_stats *stats)
{
	return 1 - (double)stats->counted / (double)max(stats->calls, 1);
}

/* What stats_ops does with a complete call. */
static inline void stats_add_call(struct stats *stats, const struct call *call)
{
	function_stats_add(stats_function(stats, call->function), call);
	coverage_add_call(&stats->coverage, call);
}

/* The same in brief. Returns false, and does nothing, if that is not enough. */
static inline bool stats_add_plain(struct stats *stats, u32 process,
				   const struct plain_call *call)
{
	struct function_stats *function;

	if (coverage_needs_call(&stats->coverage, process, call->function,
				call->start))
		return false;
	function = stats_function(stats, call->function);
	function->calls++;
	function->total_ns += call->total_ns;
	function->self_ns += call->self_ns;
	histogram_add(&function->durations, call->ns);
	return true;
}

static inline void function_stats_add_bound(struct function_stats *stats,
					    const struct call *call)
{
	if (call->flags & CALL_BOUNDED) {
		stats->bounded++;
		stats->bound_ns = max(stats->bound_ns, call_duration(call));
	}
}

/* Whether its total and self time say anything. */
static inline bool function_has_times(const struct function_stats *stats)
{
	return stats->timeless < stats->calls;
}

/* Whether they are only lower bounds. */
static inline bool function_total_is_bound(const struct function_stats *stats)
{
	return stats->timeless;
}

static inline bool function_self_is_bound(const struct function_stats *stats)
{
	return stats->timeless || stats->unsure_ns;
}

/* Whether no call that is counted or jumped away took over @bound_ns. */
static inline bool function_has_bound(const struct function_stats *stats)
{
	return stats->bounded &&
	       stats->bounded >= stats->counted + stats->tail_untraced;
}

void function_stats_merge(struct function_stats *into,
			  const struct function_stats *from);
/* For map_release(). */
void function_stats_free(void *stats);

/* --min-duration sums up the hidden calls of later threads together. */
#define SUMMARY_MAX_THREADS 16

/* Give @emit the figures of hidden calls, as one EVENT_SUMMARY or several. */
void summary_encode(const struct function_stats *stats,
		    void (*emit)(void *context, const struct bytes *data),
		    void *context);
/* @data may hold anything. Returns how many calls it added to @stats. */
u64 summary_add(struct function_stats *stats, const struct event_data *data);

#endif
