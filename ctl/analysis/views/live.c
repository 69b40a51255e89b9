// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "ctl/analysis/views/live.h"
#include "ctl/util/glob.h"

const char *const live_column_names[] = { "rate", "self", "total",   "p50",
					  "p99",  "max",  "running", "name" };

void live_add_call(struct live *live, const struct call *call)
{
	function_stats_add(stats_function(&live->current.stats, call->function),
			   call);
}

void live_add_gap(struct live *live, const struct gap *gap)
{
	live->current.stats.lost += gap->lost;
	if (gap->cause != GAP_LATE)
		live->last_loss = max(live->last_loss, gap->end);
}

void live_add_events(struct live *live, const struct batch *batch)
{
	for (size_t i = 0; i < batch->count; i++)
		live->current.stats.events +=
			event_is_from_target(&batch->events[i]);
}

static void note_running(void *context, struct call *call)
{
	struct live *live = context;
	u64 *age;

	vec_reserve(&live->running, (size_t)call->function + 1);
	live->running.count = live->running.capacity;
	age = &live->running.items[call->function];
	if (live->start > call->start && call->start > live->last_loss)
		*age = max(*age, live->start - call->start);
}

static void add_period(struct live_period *into, const struct live_period *from)
{
	into->ns += from->ns;
	into->stats.events += from->stats.events;
	into->stats.lost += from->stats.lost;
	for (u32 i = 0; i < from->stats.functions.count; i++)
		function_stats_merge(stats_function(&into->stats, i),
				     &from->stats.functions.items[i]);
}

void live_advance(struct live *live, struct calls *calls, u64 time)
{
	time = max(time, live->start);
	live->current.ns = time - live->start;
	live->start = time;
	add_period(&live->all, &live->current);
	stats_release(&live->last.stats);
	live->last = live->current;
	live->current = (struct live_period){};

	vec_free(&live->running);
	calls_for_each_open(calls, note_running, live);
}

u64 per_second(u64 count, u64 ns)
{
	return ns ? (u64)round((double)count * NSEC_PER_SEC / (double)ns) : 0;
}

static struct live_row make_row(const struct live *live,
				const struct live_period *period, u32 function)
{
	struct live_row row = { .function = function };
	const struct function_stats *stats;

	if (function < live->running.count)
		row.figures[LIVE_RUNNING] = live->running.items[function];
	if (function >= period->stats.functions.count)
		return row;

	stats = &period->stats.functions.items[function];
	row.calls = stats->calls;
	row.timed = stats->durations.count;
	row.is_timeless = stats->calls && !function_has_times(stats);
	row.is_bound[LIVE_SELF] = function_self_is_bound(stats);
	row.is_bound[LIVE_TOTAL] = function_total_is_bound(stats);
	row.figures[LIVE_RATE] = per_second(stats->calls, period->ns);
	row.figures[LIVE_SELF] = stats->self_ns;
	row.figures[LIVE_TOTAL] = stats->total_ns;
	row.figures[LIVE_P50] = histogram_quantile(&stats->durations, 0.5);
	row.figures[LIVE_P99] = histogram_quantile(&stats->durations, 0.99);
	row.figures[LIVE_MAX] = stats->durations.max;
	return row;
}

struct ordering {
	const struct catalog *catalog;
	const struct live_view *view;
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct live_row *a = left, *b = right;
	const struct ordering *ordering = context;
	const struct catalog_function *functions =
		ordering->catalog->functions.items;
	enum live_column column = ordering->view->order;
	int order = 0;

	if (column != LIVE_NAME)
		order = cmp_int(b->figures[column], a->figures[column]);
	if (!order)
		order = strcmp(functions[a->function].name,
			       functions[b->function].name);
	return ordering->view->reversed ? cmp_int(0, order) : order;
}

static bool passes(const char *filter, const struct catalog_function *function)
{
	return strcasestr(function->name, filter) ||
	       catalog_function_matches(function, filter);
}

void live_arrange(struct live *live, const struct catalog *catalog,
		  const struct live_view *view)
{
	struct ordering ordering = { catalog, view };

	live->rows.count = 0;
	for (u32 i = 0; i < catalog->functions.count; i++) {
		struct live_row row =
			make_row(live, live_period(live, view), i);

		if ((row.calls || row.figures[LIVE_RUNNING]) &&
		    passes(view->filter, &catalog->functions.items[i]))
			vec_push(&live->rows, row);
	}
	vec_sort_r(&live->rows, compare_rows, &ordering);
}

void live_release(struct live *live)
{
	stats_release(&live->current.stats);
	stats_release(&live->last.stats);
	stats_release(&live->all.stats);
	vec_free(&live->running);
	vec_free(&live->rows);
}
