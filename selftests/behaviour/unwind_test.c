// SPDX-License-Identifier: GPL-2.0-only
/* Calls that do not simply nest: exceptions, jumps, fibers, deep recursion. */
#include "selftests/lib/hazard.h"

#define TIMES 50L

static struct seen_trace *trace_request(struct __test_metadata *_metadata,
					const char *name, long argument)
{
	struct process *target = served_start("unwind");
	struct process *tracer = attach_start(target->pid);

	/* The answer counts destructors, where the request runs any. */
	EXPECT_EQ(argument, ask(target, name, argument));
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(0, process_wait(target));
	return trace_load_whole("xtrace.data");
}

TEST(throw)
{
	struct seen_trace *trace = trace_request(_metadata, "throws", TIMES);
	json_t *report = xtracectl_json("report", "--json");

	EXPECT_EQ(TIMES, count_calls_at(trace, "catcher", CALL_RETURNED, 0));
	EXPECT_EQ(TIMES, count_calls_at(trace, "guarded", CALL_UNWOUND, 1));
	EXPECT_EQ(TIMES, count_calls_at(trace, "middle", CALL_UNWOUND, 2));
	EXPECT_EQ(TIMES, count_calls_at(trace, "inner", CALL_UNWOUND, 3));
	EXPECT_EQ(TIMES, count_calls_at(trace, "afterwards", CALL_RETURNED, 1));
	EXPECT_EQ(5 * TIMES, trace->calls.count);
	EXPECT_EQ(TIMES, report_calls(report, "inner"));
	EXPECT_EQ(TIMES,
		  json_int_at(report_function(report, "inner"), "unwound"));
}

TEST(rethrow)
{
	struct seen_trace *trace = trace_request(_metadata, "rethrows", TIMES);

	EXPECT_EQ(TIMES, count_calls_at(trace, "catcher", CALL_RETURNED, 0));
	EXPECT_EQ(TIMES, count_calls_at(trace, "rethrower", CALL_UNWOUND, 1));
	EXPECT_EQ(TIMES, count_calls_at(trace, "inner", CALL_UNWOUND, 4));
	EXPECT_EQ(TIMES, count_calls_at(trace, "afterwards", CALL_RETURNED, 1));
	EXPECT_EQ(6 * TIMES, trace->calls.count);
}

TEST(long_jump)
{
	struct seen_trace *trace = trace_request(_metadata, "jumps", TIMES);

	EXPECT_EQ(TIMES, count_calls_at(trace, "jumper", CALL_RETURNED, 0));
	EXPECT_EQ(TIMES, count_calls_at(trace, "middle", CALL_UNWOUND, 1));
	EXPECT_EQ(TIMES, count_calls_at(trace, "inner", CALL_UNWOUND, 2));
	EXPECT_EQ(TIMES, count_calls_at(trace, "afterwards", CALL_RETURNED, 1));
	EXPECT_EQ(4 * TIMES, trace->calls.count);
}

static void check_ended_threads(struct __test_metadata *_metadata,
				const char *request)
{
	struct seen_trace *trace = trace_request(_metadata, request, TIMES);

	EXPECT_EQ(TIMES, count_calls_at(trace, "guarded", CALL_UNWOUND, 0));
	EXPECT_EQ(TIMES, count_calls_at(trace, "middle", CALL_UNWOUND, 1));
	EXPECT_EQ(TIMES, count_calls_at(trace, "inner", CALL_UNWOUND, 2));
	EXPECT_EQ(3 * TIMES, trace->calls.count);
}

TEST(thread_exit)
{
	check_ended_threads(_metadata, "exits");
}

TEST(a_threads_end_is_noticed_while_its_process_sleeps)
{
	struct process *target = served_start("unwind");
	struct process *tracer = attach_start(target->pid);

	ask(target, "exits", 1);
	WAIT_UNTIL(strstr(xtracectl("dump")->out, "thread_end"));
	process_stop(target, SIGKILL);
	EXPECT_EQ(0, process_wait(tracer));
	EXPECT_EQ(3, count_calls(trace_load_whole("xtrace.data"), NULL,
				 CALL_UNWOUND));
}

TEST(cancellation)
{
	check_ended_threads(_metadata, "cancels");
}

TEST(deep_recursion)
{
	u64 start = now_ns();
	struct seen_trace *trace = trace_request(_metadata, "recurse", 10000);
	u64 elapsed = now_ns() - start;
	json_t *recurse =
		report_function(xtracectl_json("report", "--json"), "recurse");
	u32 depth = 10000;

	ASSERT_EQ(10000, count_calls(trace, "recurse", CALL_RETURNED));
	vec_for_each(call, &trace->calls)
		ASSERT_EQ(--depth, call->depth);
	EXPECT_EQ(10000, json_int_at(recurse, "calls"));
	/* The outermost call contains all the others. */
	EXPECT_EQ(json_int_at(recurse, "max_ns"),
		  json_int_at(recurse, "total_ns"));
	EXPECT_GE(elapsed, json_int_at(recurse, "total_ns"));
}

TEST(fibers_that_move_between_threads)
{
	struct process *target = served_start("fibers");
	struct process *tracer = attach_start(target->pid, "--args");
	size_t nr_fibers = ask(target, "migrate", 10);
	struct seen_trace *trace;

	detach_cleanly(tracer, target->pid);
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(nr_fibers, count_calls(trace, "task", CALL_RETURNED));
	EXPECT_EQ(nr_fibers, count_calls(trace, "yield", CALL_RETURNED));
	EXPECT_EQ(0, trace->orphans);
	vec_for_each(call, &trace->calls) {
		ASSERT_EQ(call->argument, call->result);
		ASSERT_EQ(target->pid, call->first_tid);
		ASSERT_NE(target->pid, call->last_tid);
	}
}

/* On a 64-bit machine their stacks span 8 GiB, so pairs of them are 4 GiB apart. */
TEST(a_crowd_of_fibers_agrees_with_its_own_clock)
{
	struct process *target = served_start("fibers");
	struct process *tracer = attach_start(target->pid);
	long count = ask(target, "crowd", 1024);
	long long total_us;
	json_t *job;

	detach_cleanly(tracer, target->pid);
	job = report_function(xtracectl_json("report", "--json"), "job");
	EXPECT_EQ(count, json_int_at(job, "calls"));
	EXPECT_EQ(count, json_int_at(job, "complete"));
	/* A call's two times are each placed to within a few microseconds. */
	total_us = json_int_at(job, "total_ns") / 1000;
	EXPECT_LE(ask(target, "job_time", 0) * 0.99, (double)total_us);
	EXPECT_GE(ask(target, "job_time", 1) * 1.01, (double)total_us);
	EXPECT_EQ(count, count_calls_at(trace_load_whole("xtrace.data"), "step",
					CALL_RETURNED, 1));
}

TEST_HARNESS_MAIN
