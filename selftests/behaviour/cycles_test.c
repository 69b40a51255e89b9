// SPDX-License-Identifier: GPL-2.0-only
/* Attaching and detaching, again and again, under eight busy threads. */
#include <sys/resource.h>

#include "selftests/lib/hazard.h"

/* Returns how many bytes of text it had patched. */
static size_t cycle(struct process *target)
{
	struct process *tracer = attach_start(target->pid, "--buffer-size",
					      "64K", "-o", "cycle.data");
	size_t patched = changed_text_bytes(target->pid);

	ask(target, "progress", 1);
	detach_cleanly(tracer, target->pid);
	return patched;
}

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 3600

TEST_BOTH_PROTOCOLS(cycles_leave_no_mark)
{
	long cycles =
		test_cycles(protocol == XTRACE_PROTOCOL_RSEQ ? 1000 : 100);
	struct process *target = served_start("workers");
	size_t mappings, patched;

	/* The threads still fill the CPU that the tracer is not on. */
	if (test_runs_on_foreign_cpu())
		ASSERT_EQ(0, setpriority(PRIO_PROCESS, target->pid, 19));
	ask(target, "start_spinning", 0);
	patched = cycle(target);
	EXPECT_EQ(protocol, protocol_in_use(target->pid));
	mappings = count_mappings(target->pid, "");

	for (long i = 0; i < cycles; i++) {
		struct seen_trace *trace;

		ASSERT_EQ(patched, cycle(target));
		trace = trace_load("cycle.data");
		ASSERT_EQ(mappings, count_mappings(target->pid, ""));
		ASSERT_NE(0, count_entries(trace, "work", target->pid));
		ASSERT_EQ(0, trace->gaps[GAP_DAMAGE]);
		trace_unload(trace);
	}
	EXPECT_LT(0, ask(target, "stop_spinning", 0));
	EXPECT_EQ(0, process_wait(target));
}

TEST_HARNESS_MAIN
