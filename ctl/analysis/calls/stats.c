// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/stats.h"

void function_stats_merge(struct function_stats *into,
			  const struct function_stats *from)
{
	into->calls += from->calls;
	into->total_ns += from->total_ns;
	into->self_ns += from->self_ns;
	into->unwound += from->unwound;
	into->unfinished += from->unfinished;
	into->spans_loss += from->spans_loss;
	into->counted += from->counted;
	into->tail_untraced += from->tail_untraced;
	into->missing += from->missing;
	into->timeless += from->timeless;
	into->bounded += from->bounded;
	into->bound_ns = max(into->bound_ns, from->bound_ns);
	into->unsure_ns += from->unsure_ns;
	wait_sums_add(&into->waits, &from->waits);
	wait_sums_add(&into->self_waits, &from->self_waits);
	histogram_merge(&into->durations, &from->durations);
}

void function_stats_free(void *stats)
{
	histogram_release(&((struct function_stats *)stats)->durations);
	free(stats);
}

static void list_unfinished(struct stats *stats, const struct call *call)
{
	struct unfinished_call unfinished = {
		.function = call->function,
		.process = call->process,
		.tid = call->tid,
		.depth = call->depth,
		.start = call->start,
		.age_ns = call_duration(call),
		.is_untimed = call->flags & CALL_UNTIMED_ENTRY,
	};
	u64 thread = map_key(call->process + 1, call->tid);
	struct unfinished_call *list;
	size_t place;

	/* A thread's calls close one after the other, innermost first. */
	if (call->flags & (CALL_TRACING_OFF | CALL_SUSPENDED) ||
	    thread == stats->last_unfinished_thread)
		return;
	stats->last_unfinished_thread = thread;

	vec_push(&stats->unfinished, unfinished);
	list = stats->unfinished.items;
	place = stats->unfinished.count - 1;
	for (; place && list[place - 1].age_ns < unfinished.age_ns; place--)
		list[place] = list[place - 1];
	list[place] = unfinished;
	stats->unfinished.count =
		min(stats->unfinished.count, STATS_MAX_LISTED);
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	if (unlikely(call->outcome == CALL_UNFINISHED))
		list_unfinished(context, call);
	stats_add_call(context, call);
}

static void on_bound(void *context, struct call *call)
{
	function_stats_add_bound(stats_function(context, call->function), call);
}

static void on_orphan(void *context, struct call_thread *thread,
		      const struct event *event,
		      const struct event_data *result)
{
	struct stats *stats = context;

	stats->orphans++;
}

static void on_gap(void *context, const struct event *event,
		   const struct gap *gap)
{
	bool all = event->flags & EVENT_ALL_PROCESSES;
	struct stats_gap listed = {
		.start = gap_start(gap, event->time),
		.process = all ? UINT32_MAX : event->process,
		.gap = *gap,
	};
	struct stats *stats = context;

	stats->lost += gap->lost;
	if (gap->cause == GAP_SHED) {
		stats->shed += gap->lost;
		return;
	}
	coverage_add_gap(&stats->coverage, event, gap);
	/* A cause from a later version spoils calls, as damage does. */
	if (gap->cause >= ARRAY_SIZE(stats->nr_gaps))
		listed.gap.cause = GAP_DAMAGE;
	stats->nr_gaps[listed.gap.cause]++;
	if (stats->gaps.count < STATS_MAX_LISTED)
		vec_push(&stats->gaps, listed);
}

static void list_dropped(struct stats *stats, const struct event *event)
{
	u64 key = map_key(event->process, event->function);
	struct dropped_function dropped = {
		.time = event->time,
		.function = event->function,
		.process = event->process,
		.is_earlier = event->flags & EVENT_RESTATED,
	};

	if (!map_get(&stats->ever_dropped, key))
		vec_push(&stats->dropped, dropped);
	map_put(&stats->ever_dropped, key, stats);
}

static void on_other(void *context, const struct event *event,
		     const struct event_data *data)
{
	struct stats *stats = context;

	coverage_add_event(&stats->coverage, event);
	if (event->kind == EVENT_FUNCTION_OFF && event->aux == CHANGE_BY_BUDGET)
		list_dropped(stats, event);
	else if (event->kind == EVENT_SUMMARY && data)
		stats->hidden += summary_add(
			stats_function(stats, event->function), data);
	else if (event->kind == EVENT_HIDDEN)
		/* A thread counts its hidden events, but the trace does not hold them. */
		stats->events -= hidden_calls_of(data).events;
}

static void on_thread_end(void *context, struct call_thread *thread)
{
	struct stats *stats = context;

	stats->events += thread->events;
}

const struct calls_ops stats_ops = {
	.close = on_close,
	.bound = on_bound,
	.orphan = on_orphan,
	.gap = on_gap,
	.other = on_other,
	.thread_end = on_thread_end,
	.is_flat = true,
};

int stats_read(struct stats *stats, struct trace_reader *reader)
{
	int err;

	coverage_start(&stats->coverage, &reader->catalog,
		       reader->catalog.start_ns);
	err = calls_read(reader, &stats_ops, stats);
	coverage_measure(&stats->coverage, reader->watermark);
	return err;
}

void stats_release(struct stats *stats)
{
	vec_for_each(function, &stats->functions)
		histogram_release(&function->durations);
	vec_free(&stats->functions);
	vec_free(&stats->gaps);
	vec_free(&stats->unfinished);
	vec_free(&stats->dropped);
	map_release(&stats->ever_dropped, NULL);
	coverage_release(&stats->coverage);
	*stats = (struct stats){};
}
