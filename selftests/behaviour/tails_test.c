// SPDX-License-Identifier: GPL-2.0-only
/* A function that ends in a jump to untraced code has its true duration, or none. */
#include "selftests/lib/hazard.h"
#include "selftests/lib/stock.h"

#define TIMES	 10L
#define SLEEP_US 20000L

/* One body for sleds and for detours. */
#define TEST_BOTH_KINDS(name)                                         \
	static void name##_body(struct __test_metadata *_metadata,    \
				struct process *target);              \
	TEST(name##_with_sleds)                                       \
	{                                                             \
		name##_body(_metadata, served_start("jumper"));       \
	}                                                             \
	TEST(name##_with_detours)                                     \
	{                                                             \
		name##_body(_metadata, served_start("plain/jumper")); \
	}                                                             \
	static void name##_body(struct __test_metadata *_metadata,    \
				struct process *target)

static struct seen_trace *finish(struct process *tracer, struct process *target)
{
	detach_cleanly(tracer, target->pid);
	return trace_load_whole("xtrace.data");
}

static size_t timed(const struct seen_trace *trace, const char *function)
{
	return count_calls(trace, function, CALL_TAIL);
}

TEST_BOTH_KINDS(wrappers_of_the_c_library_are_timed)
{
	struct process *tracer = attach_start(
		target->pid, "-f", "jump_to_usleep", "-f", "jump_to_write",
		"-f", "jump_to_f*", "-f", "jump_to_qsort", "-f", "compare");
	long took_us = ask(target, "sleep_twice", SLEEP_US);
	struct seen_trace *trace;
	json_t *sleep;

	ask(target, "use_file", TIMES);
	ask(target, "sort", TIMES);
	EXPECT_EQ(XTRACE_PROTOCOL_RSEQ, protocol_in_use(target->pid));
	trace = finish(tracer, target);

	EXPECT_EQ(1, timed(trace, "jump_to_usleep"));
	EXPECT_EQ(TIMES, timed(trace, "jump_to_write"));
	EXPECT_EQ(TIMES, timed(trace, "jump_to_fsync"));
	EXPECT_EQ(TIMES, timed(trace, "jump_to_ftruncate"));
	EXPECT_EQ(TIMES, timed(trace, "jump_to_qsort"));
	EXPECT_EQ(TIMES, count_calls_at(trace, "compare", CALL_RETURNED, 1));
	/* Nothing of the callees shows, nor of their other calls. */
	EXPECT_EQ(1 + 5 * TIMES, trace->calls.count);
	EXPECT_EQ(0, trace->orphans);

	sleep = report_function(xtracectl_json("report", "--json"),
				"jump_to_usleep");
	expect_between(SLEEP_US * 1000, json_int_at(sleep, "total_ns"),
		       (took_us + 1) * 1000);
}

TEST_BOTH_KINDS(callees_are_followed_through_their_own_jumps)
{
	struct process *tracer = attach_start(target->pid, "-f", "jump_to_hops",
					      "-f", "leaf", "-f",
					      "jump_to_escape", "--args");
	struct seen_trace *trace;

	ask(target, "hop", TIMES);
	ask(target, "hop_directly", TIMES);
	ask(target, "escape_and_return", 0);
	trace = finish(tracer, target);

	EXPECT_EQ(TIMES, timed(trace, "jump_to_hops"));
	EXPECT_EQ(TIMES / 2, count_calls_at(trace, "leaf", CALL_RETURNED, 1));
	EXPECT_EQ(1, count_entries(trace, "jump_to_escape", ANY_PID));
	EXPECT_EQ(0, timed(trace, "jump_to_escape"));
	EXPECT_EQ(TIMES + TIMES / 2 + 1, trace->calls.count);
	EXPECT_EQ(0, trace->orphans);
}

static void set(struct process *target, const char *option, const char *value)
{
	struct process *command =
		xtracectl("set", id_of(target), option, value);

	if (command->status)
		process_fail(command, "failed");
}

TEST_BOTH_KINDS(an_indirect_jumps_callee_is_learnt)
{
	struct process *tracer =
		attach_start(target->pid, "-f", "jump_by_pointer");
	struct seen_trace *trace;

	ask(target, "hop_by_pointer", 1);
	WAIT_UNTIL(attachment_number(target->pid, "events") == 2);
	/* That returns after a scan. */
	set(target, "--args", "off");
	ask(target, "hop_by_pointer", TIMES);
	trace = finish(tracer, target);

	EXPECT_EQ(1 + TIMES, trace->calls.count);
	EXPECT_EQ(TIMES, timed(trace, "jump_by_pointer"));
}

TEST_BOTH_KINDS(a_callee_may_be_chosen_and_given_up_again)
{
	struct process *tracer =
		attach_start(target->pid, "-f", "jump_to_hops");
	struct seen_trace *trace;

	ask(target, "hop", TIMES);
	set(target, "-f", "first_hop");
	ask(target, "hop", TIMES);
	set(target, "-x", "first_hop");
	ask(target, "hop", TIMES);
	trace = finish(tracer, target);

	EXPECT_EQ(3 * TIMES, timed(trace, "jump_to_hops"));
	EXPECT_EQ(TIMES, count_calls_at(trace, "first_hop", CALL_TAIL, 1));
	EXPECT_EQ(4 * TIMES, trace->calls.count);
	EXPECT_EQ(0, trace->orphans);
}

TEST(what_the_user_rules_out_is_not_patched)
{
	struct process *target = served_start("jumper");
	struct process *tracer = attach_start(target->pid, "-f", "jump_to_*",
					      "-x", "first_hop", "--object",
					      "jumper");
	struct seen_trace *trace;

	ask(target, "hop", TIMES);
	ask(target, "sort", TIMES);
	EXPECT_EQ(0, count_open_detours(target->pid));
	trace = finish(tracer, target);

	EXPECT_EQ(2 * TIMES, trace->calls.count);
	EXPECT_EQ(0, timed(trace, NULL));
}

TEST(a_hot_callee_is_let_go)
{
	struct process *target = served_start("plain/jumper");
	struct process *tracer =
		attach_start(target->pid, "-f", "jump_to_hops");
	size_t all = count_open_detours(target->pid);
	struct seen_trace *trace;

	ask(target, "hop", TIMES);
	WAIT_UNTIL(ask(target, "hop_directly", 20000) &&
		   count_open_detours(target->pid) < all);
	trace = finish(tracer, target);

	EXPECT_CONTAINS(tracer->err, "_hop is called too often to follow");
	EXPECT_EQ(TIMES, timed(trace, "jump_to_hops"));
	EXPECT_EQ(TIMES, trace->calls.count);
}

TEST_HARNESS_MAIN
