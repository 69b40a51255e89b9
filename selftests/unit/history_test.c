// SPDX-License-Identifier: GPL-2.0-only
/* Any generated call history survives writing, reading and pairing. */
#include "ctl/analysis/open.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/history.h"

#define SEEDS 20
#define STEPS 20000
#define PATH  "xtrace.data"

TEST(every_event_comes_back)
{
	for (u64 seed = 0; seed < SEEDS; seed++) {
		struct trace_reader *reader;
		struct history history;
		struct batch batch;
		size_t seen = 0;

		history_make(&history, seed, STEPS,
			     WITH_UNWINDS | WITH_LOSSES | WITH_DATA);
		history_save(&history, PATH, seed % 2 ? 1 << 20 : UINT64_MAX);
		ASSERT_EQ(0, trace_open(PATH, NULL, &reader));
		while (trace_next(reader, &batch) > 0) {
			ASSERT_LE(seen + batch.count, history.events.count);
			for (size_t i = 0; i < batch.count; i++)
				ASSERT_TRUE(events_equal(
					&batch, &batch.events[i],
					&history.events,
					&history.events.events[seen++]));
		}
		EXPECT_EQ(history.events.count, seen);
		EXPECT_EQ(TRACE_END_COMPLETE, reader->end);
		trace_close(reader);
		history_release(&history);
	}
}

static void check_figures(struct __test_metadata *_metadata, u64 seed,
			  unsigned int features)
{
	struct history history;
	struct stats stats;

	history_make(&history, seed, STEPS, features);
	history_save(&history, PATH, UINT64_MAX);
	stats_of_file(&stats, PATH);
	EXPECT_EQ(history.lost, stats.lost);
	EXPECT_EQ(0, stats.orphans);

	for (u32 i = 0; i < HISTORY_FUNCTIONS; i++) {
		const struct function_stats *want = &history.truth[i];
		const struct function_stats *got = stats_function(&stats, i);

		ASSERT_EQ(want->calls, got->calls);
		ASSERT_EQ(want->durations.count, got->durations.count);
		ASSERT_EQ(want->durations.sum, got->durations.sum);
		ASSERT_EQ(want->durations.min, got->durations.min);
		ASSERT_EQ(want->durations.max, got->durations.max);
		ASSERT_EQ(want->unfinished, got->unfinished);
		/* A loss may have taken the exit of what looks unwound. */
		ASSERT_EQ(want->unwound + want->spans_loss,
			  got->unwound + got->spans_loss);
		ASSERT_LE(want->spans_loss, got->spans_loss);
		if (features & (WITH_UNWINDS | WITH_LOSSES))
			continue;
		ASSERT_EQ(want->total_ns, got->total_ns);
		ASSERT_EQ(want->self_ns, got->self_ns);
	}
	stats_release(&stats);
	history_release(&history);
}

TEST(times_are_exact)
{
	for (u64 seed = 0; seed < SEEDS; seed++)
		check_figures(_metadata, seed, WITH_DATA);
}

TEST(unwinds_spoil_no_other_call)
{
	for (u64 seed = 0; seed < SEEDS; seed++)
		check_figures(_metadata, seed, WITH_UNWINDS);
}

TEST(no_duration_spans_a_loss)
{
	for (u64 seed = 0; seed < SEEDS; seed++)
		check_figures(_metadata, seed, WITH_UNWINDS | WITH_LOSSES);
}

TEST_HARNESS_MAIN
