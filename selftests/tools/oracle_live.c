// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/analysis/views/live.h"
#include "ctl/daemon/job.h"
#include "ctl/record/drain/pairing.h"
#include "selftests/tools/oracle.h"

/* As top and xtraced watch a recording. */
struct watchers {
	struct pairing pairing;
	struct subscriber top;
	struct live live;
	/* By function, of the oldest call that was running at the end. */
	VEC(u64) ages;
	struct latencies latencies;
};

static struct live *live_of(struct subscriber *top)
{
	return &container_of(top, struct watchers, top)->live;
}

static void on_close(struct subscriber *top, const struct call *call)
{
	live_add_call(live_of(top), call);
}

static void on_gap(struct subscriber *top, const struct event *event,
		   const struct gap *gap)
{
	live_add_gap(live_of(top), event, gap);
}

static void on_other(struct subscriber *top, const struct event *event)
{
	struct watchers *watchers = container_of(top, struct watchers, top);

	/* The last interval ends just before the first process does. */
	if (event->kind == EVENT_PROCESS_END && !event->process) {
		live_advance(&watchers->live, watchers->pairing.calls,
			     event->time);
		vec_for_each(age, &watchers->live.running)
			vec_push(&watchers->ages, *age);
	}
	live_add_other(&watchers->live, event);
}

static void feed(void *pairing, const struct round *round)
{
	pairing_feed(pairing, round);
}

static void check_top_row(struct oracle *oracle, const struct live_row *row)
{
	static const double quantiles[] = {
		[LIVE_P50] = 0.5, [LIVE_P99] = 0.99, [LIVE_MAX] = 1
	};
	const struct function_truth *truth = &oracle->functions[row->function];
	const u64 *figures = row->figures;

#define VERIFY_TOP(condition) \
	VERIFY(oracle, condition, "function %u", row->function)

	VERIFY_TOP(row->calls == truth->seen);
	VERIFY_TOP(coverage_is_true(truth, row->coverage));
	VERIFY_TOP(figures[LIVE_SELF] == truth->claimed_self_ns);
	VERIFY_TOP(figures[LIVE_TOTAL] == truth->claimed_total_ns);
	for (int i = LIVE_P50; i <= LIVE_MAX; i++)
		VERIFY_TOP(row->certainties[i] == LATENCY_UNKNOWN ||
			   quantile_is_true(truth, quantiles[i], figures[i],
					    row->certainties[i] ==
						    LATENCY_AT_LEAST));
}

static void check_series(struct oracle *oracle, const struct series *series)
{
	const struct function_truth *truth =
		oracle_function(oracle, series->function);
	struct series expected = {};

	vec_for_each(ns, &truth->complete) {
		size_t bucket = 0;

		while (*ns > latency_bounds_ns[bucket])
			bucket++;
		expected.buckets[bucket]++;
		expected.sum_ns += *ns;
	}
	VERIFY(oracle,
	       series->sum_ns == expected.sum_ns &&
		       !memcmp(series->buckets, expected.buckets,
			       sizeof(expected.buckets)),
	       "function %s", series->function);
	VERIFY(oracle,
	       truth->complete.count + series->nr_missing >=
		       truth->population.count,
	       "function %s", series->function);
}

void check_live(struct oracle *oracle)
{
	const struct catalog *catalog = &oracle->history.synth->catalog;
	const struct batch *events = &oracle->history.events;
	u64 end = events->events[events->count - 1].time;
	struct rule rule = { .max_functions = HISTORY_FUNCTIONS };
	struct watchers watchers = {
		.top = { .close = on_close, .gap = on_gap, .other = on_other }
	};

	live_start(&watchers.live, catalog, SYNTH_START);
	latencies_init(&watchers.latencies, &rule);
	latencies_follow(&watchers.latencies, catalog);
	pairing_subscribe(&watchers.pairing, &watchers.top);
	pairing_subscribe(&watchers.pairing, &watchers.latencies.subscriber);
	history_play(&oracle->history, 500, feed, &watchers.pairing);

	for (size_t i = 0; i < watchers.ages.count && i < HISTORY_FUNCTIONS;
	     i++)
		VERIFY(oracle,
		       watchers.ages.items[i] <=
			       end - (oracle->functions[i].running_since ?:
									   end),
		       "function %zu", i);
	live_advance(&watchers.live, watchers.pairing.calls, end);
	live_arrange(&watchers.live, catalog,
		     &(struct live_view){ .cumulative = true });
	vec_for_each(row, &watchers.live.rows)
		check_top_row(oracle, row);
	vec_for_each(series, &watchers.latencies.series)
		check_series(oracle, *series);

	pairing_release(&watchers.pairing);
	latencies_release(&watchers.latencies);
	live_release(&watchers.live);
	vec_free(&watchers.ages);
}
