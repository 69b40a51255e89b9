// SPDX-License-Identifier: GPL-2.0-only
/* No register changes. The target does the checking, and dies if one does. */
#include "selftests/lib/hazard.h"

#define PROBE_CALLS	 128L
#define CONVENTION_CALLS 50L
/* Five probes and seven conventions make two events a call. */
#define NR_EVENTS (2 * (5 * PROBE_CALLS + 7 * CONVENTION_CALLS))

static void exercise(struct __test_metadata *_metadata, struct process *target)
{
	EXPECT_EQ(PROBE_CALLS, ask(target, "probes", 0));
	EXPECT_EQ(CONVENTION_CALLS,
		  ask(target, "conventions", CONVENTION_CALLS));
}

static void with_room(struct __test_metadata *_metadata, struct process *target,
		      struct process *tracer)
{
	struct seen_trace *trace;

	exercise(_metadata, target);
	detach_cleanly(tracer, target->pid);
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(NR_EVENTS, trace->events.count);
	EXPECT_EQ(PROBE_CALLS,
		  count_calls(trace, "probe_return", CALL_RETURNED));
	EXPECT_EQ(PROBE_CALLS,
		  count_calls(trace, "probe_logged", CALL_RETURNED));
	EXPECT_EQ(PROBE_CALLS,
		  count_calls(trace, "probe_tail", CALL_TAIL_UNTRACED));
	EXPECT_EQ(PROBE_CALLS,
		  count_calls(trace, "probe_indirect", CALL_TAIL_UNTRACED));
	EXPECT_EQ(PROBE_CALLS / 2,
		  count_calls(trace, "probe_conditional", CALL_TAIL_UNTRACED));
	EXPECT_EQ(PROBE_CALLS / 2,
		  count_calls(trace, "probe_conditional", CALL_RETURNED));
	EXPECT_EQ(CONVENTION_CALLS,
		  count_calls(trace, "read_static_chain", CALL_RETURNED));
}

TEST_BOTH_PROTOCOLS(registers_are_kept)
{
	struct process *target = served_start("registers");

	exercise(_metadata, target);
	with_room(_metadata, target, attach_start(target->pid));
	with_room(_metadata, target, attach_start(target->pid, "--args"));
	EXPECT_EQ(protocol, protocol_in_use(target->pid));
}

#if XTRACE_HAS_SITE_TABLE
TEST_BOTH_PROTOCOLS(registers_are_kept_by_counted_calls)
{
	struct process *target = served_start("registers");
	struct process *tracer = attach_start(target->pid, "--untimed-under",
					      "1s", "-f", "probe_*");
	struct seen_trace *trace;
	long nr_calls = 0;

	WAIT_UNTIL((nr_calls += ask(target, "probes", 0)) &&
		   attachment_number(target->pid, "counted") == 5);
	nr_calls += ask(target, "probes", 0);
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(nr_calls * 2 * 5, trace->events.count);
	EXPECT_LE(PROBE_CALLS,
		  count_calls(trace, "probe_return", CALL_COUNTED));
}
#endif

#define FULL_ROUNDS 8

static void without_room(struct __test_metadata *_metadata,
			 struct process *target, struct process *tracer)
{
	struct seen_trace *trace;

	process_freeze(tracer);
	for (int i = 0; i < FULL_ROUNDS; i++)
		exercise(_metadata, target);
	kill(tracer->pid, SIGCONT);
	detach_cleanly(tracer, target->pid);

	trace = trace_load("xtrace.data");
	EXPECT_LT(NR_EVENTS, trace->lost);
	EXPECT_EQ(FULL_ROUNDS * NR_EVENTS, trace->events.count + trace->lost);
	EXPECT_EQ(0, trace->gaps[GAP_DAMAGE]);
}

TEST_BOTH_PROTOCOLS(registers_are_kept_with_the_ring_full)
{
	struct process *target = served_start("registers");

	without_room(_metadata, target,
		     attach_start(target->pid, "--buffer-size", "64K"));
	without_room(_metadata, target,
		     attach_start(target->pid, "--buffer-size", "64K",
				  "--args"));
	EXPECT_EQ(protocol, protocol_in_use(target->pid));
}

TEST_HARNESS_MAIN
