// SPDX-License-Identifier: GPL-2.0-only
/* The same calls give the same trace, whatever compiled and linked them. */
#include "selftests/behaviour/transcript.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/samples.h"

#define LEAF CALL("leaf", "")

static void make_calls(struct __test_metadata *_metadata,
		       struct process *target)
{
	EXPECT_EQ(14, ask(target, "twice", 5));
	EXPECT_EQ(16, ask(target, "direct", 5));
	EXPECT_EQ(6, ask(target, "conditional", 5));
	EXPECT_EQ(7, ask(target, "conditional", 0));
	EXPECT_EQ(1091, ask(target, "indirect", 1));
	EXPECT_EQ(11, ask(target, "choose", 0));
	EXPECT_EQ(43, ask(target, "choose", 3));
	EXPECT_EQ(1, ask(target, "descend", 1));
	EXPECT_EQ(41, ask(target, "outward", 1));
}

static const char *const calls[] = {
	CALL("twice", LEAF LEAF),
	"enter direct\ntail  direct -> leaf\n" LEAF,
	"enter conditional\ntail  conditional -> leaf\n" LEAF,
	CALL("conditional", ""),
	"enter indirect\ntail  indirect -> weigh\n" CALL("weigh", ""),
	CALL("choose", LEAF),
	CALL("choose", ""),
	CALL("descend", CALL("descend", "")),
	"enter outward\ntail  outward\n",
};

static void check_calls(struct __test_metadata *_metadata, const char *sample)
{
	struct process *target = sample_start(sample);
	struct process *tracer = attach_start(target->pid);
	const char *expected = "";
	struct seen_trace *trace;

	make_calls(_metadata, target);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		expected = strf("%s%s", expected, calls[i]);
	EXPECT_STREQ(expected, transcript_after(tracer, target->pid));
	EXPECT_EQ(NULL, strstr(tracer->err, "warning"));
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(0, trace->orphans);
	EXPECT_EQ(0, count_calls(trace, NULL, CALL_UNWOUND));
	EXPECT_EQ(0, count_calls(trace, NULL, CALL_UNFINISHED));
	make_calls(_metadata, target);
}

TEST_SAMPLE(clang_14, check_calls, "calls-clang14")
TEST_SAMPLE(clang_14_for_size, check_calls, "calls-clang14-Os")
TEST_SAMPLE(clang_19, check_calls, "calls-clang19")
TEST_SAMPLE(clang_22, check_calls, "calls-clang22")
TEST_SAMPLE(clang_shared, check_calls, "calls-clang19-shared")
TEST_SAMPLE(clang_with_cet, check_calls, "calls-clang19-cet")
TEST_SAMPLE(lld, check_calls, "calls-clang19-lld-gc")
TEST_SAMPLE(gold, check_calls, "calls-clang19-gold")
TEST_SAMPLE(static_program, check_calls, "calls-clang19-static")
TEST_SAMPLE(static_pie, check_calls, "calls-clang19-staticpie")
TEST_SAMPLE(gcc, check_calls, "calls-gcc")
TEST_SAMPLE(gcc_without_pie, check_calls, "calls-gcc-nopie")
TEST_SAMPLE(gcc_shared, check_calls, "calls-gcc-noplt-shared")
TEST_SAMPLE(gcc_with_lto, check_calls, "calls-gcc-lto-gc")
TEST_SAMPLE(gcc_with_cet, check_calls, "calls-gcc-cet")

#define PRICE "shop::Cart::price(long)"
#define BOXES "shop::Box<shop::Box<long> >"
#define AFTER_PRICE                                    \
	CALL("shop::Cart::operator[](long) const", "") \
	CALL("long shop::unbox<" BOXES " >(" BOXES ")", "")

/* Only clang gives a thunk sleds. The second call of price() throws. */
static void check_cxx(struct __test_metadata *_metadata, const char *sample)
{
	struct process *target = sample_start(sample);
	struct process *tracer = attach_start(target->pid, "-x", "*thunk*");
	struct seen_trace *trace;

	EXPECT_EQ(21, ask(target, "total", 3));
	EXPECT_EQ(6, ask(target, "total", -1));
	EXPECT_STREQ(CALL("shop::total(long)", CALL(PRICE, "") AFTER_PRICE)
			     CALL("shop::total(long)",
				  "enter " PRICE "\n" AFTER_PRICE),
		     transcript_after(tracer, target->pid));
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(1, count_calls(trace, PRICE, CALL_UNWOUND));
	EXPECT_EQ(1, count_calls(trace, NULL, CALL_UNWOUND));
}

TEST_SAMPLE(clang_cxx, check_cxx, "shop-clang22")
TEST_SAMPLE(gcc_cxx, check_cxx, "shop-gcc-lld-gc")
TEST_SAMPLE(gcc_cxx_shared, check_cxx, "shop-gcc-shared")

TEST(gcc_nested_functions_keep_their_static_chain)
{
	struct process *target = sample_start("chain-gcc");
	struct process *tracer = attach_start(target->pid);

	EXPECT_EQ(213, ask(target, "outer", 3));
	EXPECT_STREQ(CALL("outer", CALL("inner.0", "") CALL("inner.0", "")),
		     transcript_after(tracer, target->pid));
	EXPECT_EQ(3, count_calls(trace_load_whole("xtrace.data"), NULL,
				 CALL_RETURNED));
}

TEST(rust)
{
	struct process *target = sample_start("shop-rustc");
	struct process *tracer =
		attach_start(target->pid, "-f", "shop::cart::*", "--args");

	EXPECT_EQ(35, ask(target, "total", 3));
	EXPECT_STREQ("enter shop::cart::total (count=3)\n"
		     "enter shop::cart::price (count=3, each=5)\n"
		     "exit  shop::cart::price = 15\n"
		     "enter shop::cart::price (count=4, each=5)\n"
		     "exit  shop::cart::price = 20\n"
		     "exit  shop::cart::total = 35\n",
		     transcript_after(tracer, target->pid));
}

static void check_pads(struct __test_metadata *_metadata, const char *sample)
{
	struct process *target = sample_start(sample);
	struct process *tracer = attach_start(target->pid);
	json_t *report;

	make_calls(_metadata, target);
	detach_cleanly(tracer, target->pid);
	report = xtracectl_json("report", "--json");
	EXPECT_EQ(16, json_int_at(report, "events"));
	EXPECT_EQ(5, report_calls(report, "leaf"));
	EXPECT_EQ(2, report_calls(report, "descend"));
	EXPECT_EQ(1, report_calls(report, "weigh"));
	EXPECT_EQ(0, json_int_at(report_function(report, "leaf"), "unwound"));
	EXPECT_EQ(0, json_int_at(report_function(report, "twice"), "total_ns"));
	make_calls(_metadata, target);
}

TEST_SAMPLE(pads_count_entries, check_pads, "calls-gcc-pad")
TEST_SAMPLE(pads_with_cet, check_pads, "calls-gcc-pad-cet")

TEST(unsafe_pads_are_refused)
{
	struct process *target = sample_start("calls-gcc-pad5");
	struct process *tracer = attach_spawn(target->pid);

	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err, "-fpatchable-function-entry=8,6");
	EXPECT_EQ(0, changed_text_bytes(target->pid));
}

TEST(an_idle_xray_runtime)
{
	struct process *target = sample_start("runtime-clang19-xray");
	struct process *tracer = attach_start(target->pid);

	EXPECT_EQ(4, ask(target, "ours", 1));
	EXPECT_STREQ(CALL("ours", CALL("theirs", "")),
		     transcript_after(tracer, target->pid));
}

TEST(sleds_that_xray_has_patched_are_left_alone)
{
	struct process *target = sample_start("runtime-clang19-xray"), *tracer;
	size_t theirs;

	ASSERT_EQ(1, ask(target, "patch_theirs", 0));
	theirs = changed_text_bytes(target->pid);
	tracer = attach_start(target->pid);
	EXPECT_EQ(4, ask(target, "ours", 1));
	EXPECT_EQ(0, attach_stop(tracer));
	EXPECT_CONTAINS(tracer->err, "left 2 sleds");
	EXPECT_CONTAINS(tracer->err, "such as in theirs");
	EXPECT_STREQ(CALL("ours", ""), transcript_of(target->pid));
	EXPECT_EQ(theirs, changed_text_bytes(target->pid));
	EXPECT_EQ(2, ask(target, "count_handled", 0));
}

TEST(sleds_that_xray_takes_over_stay_its_own)
{
	struct process *target = sample_start("runtime-clang19-xray");
	struct process *tracer = attach_start(target->pid);

	ASSERT_EQ(1, ask(target, "patch_theirs", 0));
	EXPECT_EQ(4, ask(target, "ours", 1));
	EXPECT_EQ(0, attach_stop(tracer));
	EXPECT_STREQ(CALL("ours", ""), transcript_of(target->pid));
	EXPECT_EQ(4, ask(target, "ours", 1));
	EXPECT_EQ(4, ask(target, "count_handled", 0));
}

TEST_HARNESS_MAIN
