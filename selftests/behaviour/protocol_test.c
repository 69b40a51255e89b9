// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writers that are interrupted, or die, at each instruction of a record. Every
 * step restarts an rseq section, so there the writer must give up in the end,
 * and count its event as lost.
 */
#include "selftests/lib/hazard.h"

/* Enough for the entry's record. Natively, the exit's is covered too. */
#define MAX_STEPS (test_runs_at_full_speed() ? 500 : 200)

/* In parts, as an emulated CPU takes minutes for all of it. */
static long sweep(struct process *target, const char *request)
{
	long victims = 0;

	for (long limit = 20; limit <= MAX_STEPS; limit += 20)
		victims = ask(target, request, limit);
	return victims;
}

static void check_witnesses(struct __test_metadata *_metadata,
			    const struct seen_trace *trace, long nr_witnesses)
{
	long next = 0;

	vec_for_each(call, &trace->calls) {
		if (strcmp(call->function, "witness") != 0)
			continue;
		ASSERT_EQ(next++, call->argument);
		ASSERT_TRUE(call->outcome == CALL_RETURNED ||
			    (trace->lost && call->outcome == CALL_SPANS_LOSS));
	}
	EXPECT_EQ(nr_witnesses, next);
	EXPECT_LT(50, nr_witnesses);
	EXPECT_EQ(0, trace->gaps[GAP_DAMAGE]);
}

static void check_interruptions(struct __test_metadata *_metadata,
				const char *option)
{
	struct process *target = served_start("stepper");
	struct process *tracer = attach_start(target->pid, option);
	long victims = sweep(target, "interrupt");
	long witnesses = ask(target, "witnesses", 0);
	struct seen_trace *trace;

	detach_cleanly(tracer, target->pid);
	trace = trace_load("xtrace.data");
	check_witnesses(_metadata, trace, witnesses);
	EXPECT_EQ(2 * (victims + witnesses), trace->events.count + trace->lost);
	if (protocol_in_use(target->pid) == XTRACE_PROTOCOL_RSEQ)
		return;
	EXPECT_EQ(0, trace->lost);
	EXPECT_EQ(victims, count_calls(trace, "victim", CALL_RETURNED));
}

TEST_BOTH_PROTOCOLS(an_interrupted_writer_accounts_for_all)
{
	check_interruptions(_metadata, "--exclude=absent");
}

TEST(an_interrupted_writer_of_a_long_record_loses_nothing)
{
	switch_rseq_off();
	check_interruptions(_metadata, "--args");
}

/* The child returns from the handler into the middle of its parent's record. */
static void check_forks(struct __test_metadata *_metadata, const char *option)
{
	struct process *target, *tracer;
	struct seen_trace *trace;
	long victims;

	switch_rseq_off();
	target = served_start("stepper");
	tracer = attach_start(target->pid, "-f", "victim", option);
	victims = sweep(target, "split");

	detach_cleanly(tracer, target->pid);
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(2 * victims, trace->events.count);
	EXPECT_EQ(victims, count_calls(trace, "victim", CALL_RETURNED));
}

TEST(a_writer_that_forks_harms_neither_process)
{
	check_forks(_metadata, "--first-arg=on");
}

TEST(a_writer_that_forks_in_a_long_record_writes_it_once)
{
	check_forks(_metadata, "--args");
}

static void check_deaths(struct __test_metadata *_metadata, const char *option)
{
	struct process *target = served_start("stepper");
	struct process *tracer = attach_start(target->pid, option);
	struct seen_trace *trace;

	sweep(target, "abandon");
	detach_cleanly(tracer, target->pid);
	trace = trace_load("xtrace.data");
	check_witnesses(_metadata, trace, ask(target, "witnesses", 0));
	vec_for_each(call, &trace->calls)
		if (!strcmp(call->function, "victim") && call->argument)
			ASSERT_EQ(4, call->argument);
}

TEST_BOTH_PROTOCOLS(a_dead_writer_blocks_nobody)
{
	check_deaths(_metadata, "--exclude=absent");
}

TEST(a_dead_writer_of_a_long_record_blocks_nobody)
{
	switch_rseq_off();
	check_deaths(_metadata, "--args");
}

TEST_HARNESS_MAIN
