// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "ctl/analysis/views/live.h"
#include "ctl/util/glob.h"

const char *const live_column_names[] = { "rate", "self", "total",   "p50",
					  "p99",  "max",  "running", "name" };

void live_start(struct live *live, const struct catalog *catalog, u64 time)
{
	live->start = time;
	coverage_start(&live->recent, catalog, time);
	coverage_start(&live->overall, catalog, time);
}

void live_add_call(struct live *live, const struct call *call)
{
	function_stats_add(stats_function(&live->current.stats, call->function),
			   call);
	coverage_add_call(&live->recent, call);
	coverage_add_call(&live->overall, call);
}

void live_add_gap(struct live *live, const struct event *event,
		  const struct gap *gap)
{
	live->current.stats.lost += gap->lost;
	if (gap->cause == GAP_SHED)
		live->current.stats.shed += gap->lost;
	if (gap_spoils_calls(gap->cause))
		live->last_loss = max(live->last_loss, gap->end);
	coverage_add_gap(&live->recent, event, gap);
	coverage_add_gap(&live->overall, event, gap);
}

void live_add_other(struct live *live, const struct event *event)
{
	coverage_add_event(&live->recent, event);
	coverage_add_event(&live->overall, event);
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
	into->stats.shed += from->stats.shed;
	for (u32 i = 0; i < from->stats.functions.count; i++)
		function_stats_merge(stats_function(&into->stats, i),
				     &from->stats.functions.items[i]);
}

static void measure_period(struct live_period *period,
			   struct coverage *coverage, u64 time)
{
	coverage_measure(coverage, time);
	period->functions.count = 0;
	for (u32 i = 0; i < period->stats.functions.count; i++) {
		u64 calls = period->stats.functions.items[i].calls;

		vec_push(&period->functions,
			 (struct live_coverage){
				 coverage_share(coverage, i),
				 coverage_rate(coverage, i, calls) });
	}
}

static void release_period(struct live_period *period)
{
	stats_release(&period->stats);
	vec_free(&period->functions);
}

void live_advance(struct live *live, struct calls *calls, u64 time)
{
	time = max(time, live->start);
	live->current.ns = time - live->start;
	live->start = time;
	add_period(&live->all, &live->current);
	measure_period(&live->all, &live->overall, time);
	measure_period(&live->current, &live->recent, time);
	coverage_restart(&live->recent, time);
	release_period(&live->last);
	live->last = live->current;
	live->current = (struct live_period){};

	vec_free(&live->running);
	calls_for_each_open(calls, note_running, live);
}

u64 per_second(u64 count, u64 ns)
{
	return ns ? (u64)round((double)count * NSEC_PER_SEC / (double)ns) : 0;
}

static void set_figure(struct live_row *row, enum live_column column,
		       struct latency figure)
{
	row->figures[column] = figure.ns;
	row->certainties[column] = figure.certainty;
}

static struct latency sum_of(const struct function_stats *stats, u64 ns,
			     bool is_bound)
{
	if (stats->calls && !function_has_times(stats))
		return (struct latency){};
	return (struct latency){ ns,
				 is_bound ? LATENCY_AT_LEAST : LATENCY_KNOWN };
}

static struct live_row make_row(const struct live *live,
				const struct live_period *period, u32 function)
{
	static const struct function_stats uncalled;
	const struct function_stats *stats = &uncalled;
	struct live_row row = { .function = function, .coverage = 1 };

	if (function < period->functions.count) {
		stats = &period->stats.functions.items[function];
		row.coverage = period->functions.items[function].share;
		row.rate = period->functions.items[function].rate;
	}
	row.calls = stats->calls;
	row.counted = stats->counted;
	if (!isnan(row.rate))
		set_figure(&row, LIVE_RATE,
			   (struct latency){ (u64)round(row.rate),
					     LATENCY_KNOWN });
	set_figure(&row, LIVE_SELF,
		   sum_of(stats, stats->self_ns,
			  function_self_is_bound(stats)));
	set_figure(&row, LIVE_TOTAL,
		   sum_of(stats, stats->total_ns,
			  function_total_is_bound(stats)));
	set_figure(&row, LIVE_P50, latency_at(stats, 0.5));
	set_figure(&row, LIVE_P99, latency_at(stats, 0.99));
	set_figure(&row, LIVE_MAX, latency_at(stats, 1));
	if (function < live->running.count && live->running.items[function])
		set_figure(&row, LIVE_RUNNING,
			   (struct latency){ live->running.items[function],
					     LATENCY_KNOWN });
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
	release_period(&live->current);
	release_period(&live->last);
	release_period(&live->all);
	coverage_release(&live->recent);
	coverage_release(&live->overall);
	vec_free(&live->running);
	vec_free(&live->rows);
}
