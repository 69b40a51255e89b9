// SPDX-License-Identifier: GPL-2.0-only
/* Calls that begin and end on CPUs whose counters differ. */
#include "selftests/lib/hazard.h"

#define HOPS 100
/* As a power of two: more ticks than any test takes. */
#define FAR 39

static struct seen_trace *check_skew(struct __test_metadata *_metadata,
				     int power)
{
	struct process *target = served_start("skewed");
	u64 start = now_ns();
	struct process *tracer = attach_start(target->pid, "-f", "hop");
	struct seen_trace *trace;
	json_t *hop;

	process_freeze(tracer);
	ask(target, "hops", HOPS);
	EXPECT_EQ(HOPS, ask(target, "shift_unread_records", power));
	kill(tracer->pid, SIGCONT);
	EXPECT_EQ(0, attach_stop(tracer));

	/* This fails if time runs backwards anywhere in the file. */
	trace = trace_load("xtrace.data");
	EXPECT_EQ(2 * HOPS, trace->events.count);
	EXPECT_EQ(0, trace->gaps[GAP_DAMAGE]);
	hop = report_function(xtracectl_json("report", "--json"), "hop");
	EXPECT_EQ(HOPS, json_int_at(hop, "calls"));
	/* Calls across the gap have no times. A negative one would be huge here. */
	if (json_int_at(hop, "spans_loss") == HOPS) {
		EXPECT_TRUE(json_is_null(json_object_get(hop, "total_ns")));
		return trace;
	}
	EXPECT_GE(now_ns() - start, (u64)json_int_at(hop, "total_ns"));
	EXPECT_GE(now_ns() - start, (u64)json_int_at(hop, "self_ns"));
	EXPECT_GE(now_ns() - start,
		  (u64)json_integer_value(json_object_get(hop, "max_ns")));
	return trace;
}

TEST(a_small_difference_makes_no_duration_negative)
{
	for (int power = 16; power <= 22; power += 6) {
		check_skew(_metadata, power);
		check_skew(_metadata, -power);
	}
}

TEST(a_large_difference_is_also_reported)
{
	for (int power = -FAR; power <= FAR; power += 2 * FAR) {
		struct process *report;

		EXPECT_LE(1, check_skew(_metadata, power)->gaps[GAP_CLOCK]);
		report = xtracectl("report");
		EXPECT_CONTAINS(strf("%s%s", report->out, report->err),
				"clocks disagreed");
	}
}

TEST_HARNESS_MAIN
