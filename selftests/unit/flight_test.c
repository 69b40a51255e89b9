// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/analysis/open.h"
#include "ctl/trace/writer.h"
#include "ctl/util/log.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/history.h"

#define BUDGET (32U << 10)
#define STEPS  100000
#define PATH   "snapshot.data"

static void put(void *flight, const struct round *round)
{
	flight_put(flight, round);
}

static struct flight *fly(struct history *history, u64 budget)
{
	struct flight *flight = flight_open(budget, &history->synth->catalog);

	history_play(history, 1000, put, flight);
	return flight;
}

static struct history *long_history(void)
{
	static struct history history;

	history_make(&history, 1, STEPS, WITH_UNWINDS | WITH_DATA);
	return &history;
}

struct span {
	size_t first;
	size_t end;
};

/* The snapshot must be an unbroken part of the history. Returns which. */
static struct span find_snapshot(const struct history *history)
{
	const struct batch *all = &history->events;
	struct trace_reader *reader;
	struct span span = {};
	struct batch batch;

	if (trace_open(PATH, NULL, &reader) ||
	    reader->end != TRACE_END_COMPLETE)
		fail_test("the snapshot is not complete");
	while (trace_next(reader, &batch) > 0) {
		if (!span.end)
			while (all->events[span.end].time < batch.events->time)
				span.first = ++span.end;
		for (size_t i = 0; i < batch.count; i++)
			if (span.end == all->count ||
			    !events_equal(&batch, &batch.events[i], all,
					  &all->events[span.end++]))
				fail_test("event %zu differs", span.end);
	}
	if (span.first &&
	    reader->catalog.start_ns != all->events[span.first - 1].time)
		fail_test("the snapshot does not say when it begins");
	trace_close(reader);
	return span;
}

TEST(the_newest_events_are_kept_within_the_budget)
{
	struct history *history = long_history();
	struct flight *flight;
	struct span span;

	flight = fly(history, BUDGET);
	EXPECT_EQ(-1, access(PATH, F_OK));
	ASSERT_EQ(0, flight_save(flight, PATH, 0, UINT64_MAX));
	EXPECT_LE(flight_size(flight), BUDGET);
	EXPECT_GE(flight_size(flight), BUDGET * 3 / 4);
	ASSERT_EQ(0, flight_wait(flight));

	span = find_snapshot(history);
	EXPECT_GT(span.first, STEPS / 2);
	EXPECT_EQ(history->events.count, span.end);
	EXPECT_EQ(0, flight_close(flight));
}

TEST(a_window_is_widened_to_whole_chunks)
{
	struct history *history = long_history();
	struct flight *flight;
	const struct event *events = history->events.events;
	const size_t from = STEPS / 2, to = from + 10;
	struct span span;

	flight = fly(history, 1 << 20);
	ASSERT_EQ(0, flight_save(flight, PATH, events[from].time,
				 events[to].time));
	ASSERT_EQ(0, flight_wait(flight));

	span = find_snapshot(history);
	EXPECT_LE(span.first, from);
	EXPECT_GT(span.end, to);
	EXPECT_LT(span.end - span.first, STEPS / 3);
	EXPECT_EQ(0, flight_close(flight));
}

TEST(recording_goes_on_while_a_snapshot_is_saved)
{
	struct history *history = long_history();
	struct flight *flight;
	struct batch all = history->events;

	history->events.count = STEPS / 2;
	flight = fly(history, BUDGET);
	ASSERT_EQ(0, flight_save(flight, PATH, 0, UINT64_MAX));
	EXPECT_EQ(-EBUSY, flight_save(flight, "other", 0, UINT64_MAX));
	history->events.events += STEPS / 2;
	history_play(history, 1000, put, flight);
	history->events = all;
	WAIT_UNTIL(!flight_is_saving(flight));
	ASSERT_EQ(0, flight_wait(flight));
	EXPECT_EQ(STEPS / 2, find_snapshot(history).end);

	ASSERT_EQ(0, flight_save(flight, PATH, 0, UINT64_MAX));
	ASSERT_EQ(0, flight_wait(flight));
	EXPECT_EQ(STEPS, find_snapshot(history).end);
	EXPECT_EQ(0, flight_close(flight));
}

TEST(a_failed_snapshot_loses_no_history)
{
	struct history *history = long_history();
	struct flight *flight;

	flight = fly(history, BUDGET);
	EXPECT_EQ(-ENOENT, flight_save(flight, "no/such", 0, UINT64_MAX));
	ASSERT_EQ(0, flight_save(flight, PATH, 0, UINT64_MAX));
	ASSERT_EQ(0, flight_wait(flight));
	EXPECT_EQ(history->events.count, find_snapshot(history).end);
	EXPECT_EQ(0, flight_close(flight));
}

static void snapshot_of(struct synth *synth, struct stats *stats)
{
	struct history history = { .synth = synth,
				   .events = synth_batch(synth) };
	struct flight *flight = fly(&history, 4096);

	if (flight_save(flight, PATH, 0, UINT64_MAX) || flight_close(flight))
		fail_test("cannot save the snapshot");
	stats_of_file(stats, PATH);
}

TEST(a_snapshot_of_nothing_opens)
{
	struct stats stats;

	snapshot_of(synth_new(), &stats);
	EXPECT_EQ(0, stats.events);
	EXPECT_EQ(0, stats.gaps.count);
}

TEST(a_snapshot_restates_what_still_holds)
{
	struct synth *synth = synth_new();
	const u64 end = 100000;
	struct stats stats;

	synth_event(synth, 1, EVENT_FUNCTION_OFF, "hot")->aux =
		CHANGE_BY_BUDGET;
	synth_event(synth, 2, EVENT_FUNCTION_OFF, "back")->aux =
		CHANGE_BY_BUDGET;
	synth_event(synth, 3, EVENT_FUNCTION_ON, "back");
	synth_event(synth, 3, EVENT_FUNCTION_OFF, "shed")->aux =
		CHANGE_BY_PRESSURE;
	synth_event(synth, 3, EVENT_FUNCTION_ON, "shed")->aux =
		CHANGE_BY_BUDGET;
	synth_gap(synth, 4, 5, GAP_LOST, 7);
	synth_gap(synth, 6, end - 15, GAP_LOST, 9);
	for (u64 time = 10; time < end; time += 10)
		synth_call(synth, time, time + 5, "work");
	snapshot_of(synth, &stats);

	ASSERT_EQ(1, stats.dropped.count);
	EXPECT_EQ(synth_function(synth, "hot"), stats.dropped.items->function);
	EXPECT_TRUE(stats.dropped.items->is_earlier);
	EXPECT_EQ(2, stats.coverage.nr_off);
	ASSERT_EQ(1, stats.gaps.count);
	EXPECT_EQ(SYNTH_START + end - 15, stats.gaps.items->gap.end);
	EXPECT_EQ(1, stats_function(&stats, synth_function(synth, "work"))
			     ->durations.count);
}

TEST_HARNESS_MAIN
