// SPDX-License-Identifier: GPL-2.0-only
/* Any generated call history survives writing and reading. */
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

TEST_HARNESS_MAIN
