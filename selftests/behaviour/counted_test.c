// SPDX-License-Identifier: GPL-2.0-only
/* --untimed-under: calls that are recorded in order, without a clock read. */
#include "selftests/lib/hazard.h"
#include "selftests/targets/climber.h"

#define FLIGHTS	   4L
#define STUMBLE_MS 200L

/* Returns once all the steps are counted, and sets @nr_timed to those before. */
static struct process *attach_counting(struct process *target, long *nr_timed)
{
	struct process *tracer = attach_start(target->pid, "--untimed-under",
					      "1ms", "-f", "step_?", "-f",
					      "flight");

	*nr_timed = ask(target, "climb", 1);
	WAIT_UNTIL(attachment_number(target->pid, "counted") == 3);
	return tracer;
}

static void check_order(struct __test_metadata *_metadata, const char *name)
{
	struct process *target = served_start(name);
	long nr_timed, nr_steps, step = 0, nr_counted = 0, nr_moves = 0;
	struct process *tracer = attach_counting(target, &nr_timed);
	struct seen_trace *trace;

	nr_steps = ask(target, "climb_and_hop", FLIGHTS);
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	vec_for_each(call, &trace->calls) {
		if (!strcmp(call->function, "flight")) {
			ASSERT_EQ(0, step % STEPS_PER_FLIGHT);
			ASSERT_EQ(CALL_RETURNED, call->outcome);
			continue;
		}
		ASSERT_STREQ(strf("step_%u", kind_of_step(step)),
			     call->function);
		ASSERT_EQ(1, call->depth);
		nr_counted += step++ >= nr_timed &&
			      call->outcome == CALL_COUNTED;
	}
	EXPECT_EQ(nr_steps, step);
	EXPECT_EQ(FLIGHTS * STEPS_PER_FLIGHT, nr_counted);
	EXPECT_EQ(0, trace->orphans);

	/* Only rseq says which CPU on every architecture. */
	if (protocol_in_use(target->pid) != XTRACE_PROTOCOL_RSEQ)
		return;
	for (size_t i = 1; i < trace->events.count; i++)
		nr_moves += trace->events.items[i].cpu !=
			    trace->events.items[i - 1].cpu;
	EXPECT_LE(FLIGHTS * STEPS_PER_FLIGHT / STEPS_PER_HOP - 1, nr_moves);
}

TEST_BOTH_PROTOCOLS(counted_sleds_keep_their_order_across_cpus)
{
	check_order(_metadata, "climber");
}

TEST_BOTH_PROTOCOLS(counted_detours_keep_their_order_across_cpus)
{
	check_order(_metadata, "plain/climber");
}

TEST(a_long_stay_in_a_counted_call_is_found)
{
	struct process *target = served_start("climber");
	long nr_timed, nr_steps;
	struct process *tracer = attach_counting(target, &nr_timed);
	json_t *report, *step;

	ask(target, "climb", FLIGHTS);
	nr_steps = ask(target, "stumble", STUMBLE_MS);
	detach_cleanly(tracer, target->pid);

	report = xtracectl_json("report", "--json");
	EXPECT_EQ(nr_steps, report_calls(report, "step_0") +
				    report_calls(report, "step_1") +
				    report_calls(report, "step_2"));
	EXPECT_LE(STUMBLE_MS * NSEC_PER_MSEC,
		  json_int_at(report_function(report, "flight"), "self_ns"));
	step = report_function(
		report,
		strf("step_%u", kind_of_step(nr_steps - STEPS_PER_FLIGHT / 2)));
	EXPECT_LE(STUMBLE_MS * NSEC_PER_MSEC, json_int_at(step, "at_most_ns"));
}

TEST_HARNESS_MAIN
