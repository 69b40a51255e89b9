// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/analysis/views/live.h"
#include "ctl/commands/print/live.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/synth.h"

#define MS NSEC_PER_MSEC

static struct synth *synth;
static struct calls *calls;
static struct live live;
static struct live_view view = { .order = LIVE_SELF };

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	live_add_call(&live, call);
}

static void on_gap(void *context, const struct event *event,
		   const struct gap *gap)
{
	live_add_gap(&live, event, gap);
}

static void on_other(void *context, const struct event *event,
		     const struct event_data *data)
{
	live_add_other(&live, event);
}

static void start(void)
{
	static const struct calls_ops ops = { .close = on_close,
					      .gap = on_gap,
					      .other = on_other };

	calls = calls_new(&ops, NULL);
	live_start(&live, &synth->catalog, SYNTH_START);
}

/* Feed what has been described since the last time, and end the interval. */
static void advance(u64 time)
{
	struct batch batch = synth_batch(synth);

	live_add_events(&live, &batch);
	calls_feed(calls, &batch);
	synth->events.count = 0;
	live_advance(&live, calls, SYNTH_START + time);
}

static bool table_is(const char *expected)
{
	char table[1024] = "", *end = table;

	live_arrange(&live, &synth->catalog, &view);
	vec_for_each(row, &live.rows) {
		char *line = live_line(row, &synth->catalog);

		end += sprintf(end, "%s\n", line);
		free(line);
	}
	return check_contains(table, expected) &&
	       check_contains(expected, table);
}

#define TICK \
	"       6    60 ns    60 ns    20 ns    30 ns    30 ns        -  tick\n"
#define SLOW \
	"       2  5.00 ms  5.00 ms  5.00 ms  5.00 ms  5.00 ms        -  Slow\\x1b\n"
#define HANG \
	"       0     0 ns     0 ns        -        -        -   100 ms  hang\n"

static void play_first_interval(void)
{
	synth = synth_new();
	start();
	for (u64 i = 1; i <= 3; i++)
		synth_call(synth, 100 * i, 110 * i, "tick");
	synth_call(synth, MS, 6 * MS, "Slow\033");
	synth_enter(synth, 400 * MS, "hang");
	advance(500 * MS);
}

TEST(sorts_and_filters)
{
	play_first_interval();
	EXPECT_TRUE(table_is(SLOW TICK HANG));
	view.order = LIVE_RATE;
	EXPECT_TRUE(table_is(TICK SLOW HANG));
	view.reversed = true;
	EXPECT_TRUE(table_is(HANG SLOW TICK));
	strcpy(view.filter, "slo");
	EXPECT_TRUE(table_is(SLOW));
	strcpy(view.filter, "t*k");
	EXPECT_TRUE(table_is(TICK));
}

TEST(a_call_counts_when_it_ends)
{
	char *summary;

	play_first_interval();
	synth_exit(synth, 600 * MS);
	advance(1500 * MS);
	EXPECT_TRUE(table_is(
		"       1   200 ms   200 ms   200 ms   200 ms   200 ms        -  hang\n"));

	view = (struct live_view){ .cumulative = true, .filter = "tick" };
	EXPECT_TRUE(table_is(
		"       2    60 ns    60 ns    20 ns    30 ns    30 ns        -  tick\n"));
	summary = live_summary(&live, &synth->catalog, &view);
	EXPECT_CONTAINS(summary, "synth, all 1.50 s: 7 events/s, 0 lost");
	free(summary);
}

TEST(a_call_is_not_said_to_run_across_a_loss)
{
	play_first_interval();
	synth_gap(synth, 600 * MS, 700 * MS, GAP_LOST, 9);
	advance(1000 * MS);
	EXPECT_TRUE(table_is(""));
	EXPECT_EQ(9, live.last.stats.lost);
}

TEST(what_is_shed_or_counted_is_not_lost)
{
	char *summary;

	synth = synth_new();
	start();
	synth_call(synth, 0, 10, "hot");
	synth_enter(synth, 20, "hot")->flags |= EVENT_UNTIMED;
	synth_exit(synth, 20)->flags |= EVENT_UNTIMED;
	synth_gap(synth, MS, 2 * MS, GAP_SHED, 9);
	advance(1000 * MS);
	EXPECT_TRUE(table_is(
		"       2   >10 ns   >10 ns    10 ns    10 ns    10 ns        -  hot  [50% counted]\n"));
	live.overhead = (struct overhead){ 0.042, 0.042 };
	summary = live_summary(&live, &synth->catalog, &view);
	EXPECT_CONTAINS(summary, ", 0 lost, 9 shed, overhead ~4.2%");
	free(summary);
}

TEST(a_rate_is_to_the_time_that_was_traced)
{
	synth = synth_new();
	start();
	synth_call(synth, 0, 10, "hot");
	synth_event(synth, 100 * MS, EVENT_FUNCTION_OFF, "hot");
	advance(1000 * MS);
	EXPECT_TRUE(table_is(
		"      10    10 ns    10 ns    10 ns    10 ns    10 ns        -  hot  [10% of the time]\n"));

	synth_event(synth, 1500 * MS, EVENT_FUNCTION_ON, "hot");
	synth_call(synth, 1600 * MS, 1600 * MS + 10, "hot");
	synth_enter(synth, 1700 * MS, "hot");
	synth_gap(synth, 1800 * MS, 1900 * MS, GAP_LOST, 1);
	synth_unwind(synth, 1);
	synth_call(synth, 1950 * MS, 1950 * MS + 10, "hot");
	advance(2000 * MS);
	EXPECT_TRUE(table_is(
		"       8   >20 ns   >20 ns    10 ns   >10 ns   >10 ns        -  hot  [40% of the time]\n"));
	view.cumulative = true;
	EXPECT_TRUE(table_is(
		"       8   >30 ns   >30 ns    10 ns   >10 ns   >10 ns        -  hot  [25% of the time]\n"));
}

TEST_HARNESS_MAIN
