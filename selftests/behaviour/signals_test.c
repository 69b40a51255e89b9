// SPDX-License-Identifier: GPL-2.0-only
/* Signals that keep coming during attach, recording and detach. */
#include "selftests/behaviour/ticker.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

static void cycle_under_signals(struct __test_metadata *_metadata,
				unsigned int protocol, bool waiter)
{
	struct process *target = ticker_start("ticker", waiter);

	for (int i = test_runs_at_full_speed() ? 4 : 2; i; i--) {
		struct process *tracer;
		long first, end;

		ticker_compute(target);
		tracer = attach_start(target->pid, "-f", "tick", "-f", "work",
				      "--buffer-size", "1M");
		first = ticker_rest(target, 0);
		ticker_compute(target);
		end = ticker_rest(target, 5);
		ticker_compute(target);
		detach_cleanly(tracer, target->pid);
		ticker_rest(target, 1);
		EXPECT_EQ(end - first, ticks_in_trace(first, end));
	}
	EXPECT_EQ(protocol, protocol_in_use(target->pid));
	ticker_finish(target);
}

TEST_BOTH_PROTOCOLS(a_lone_thread_gets_every_signal)
{
	cycle_under_signals(_metadata, protocol, false);
}

TEST(a_thread_that_blocks_them_gets_none)
{
	cycle_under_signals(_metadata, XTRACE_PROTOCOL_RSEQ, true);
}

TEST(job_control_during_attach_and_detach_loses_none)
{
	struct process *target = ticker_start("ticker", false);

	ticker_compute(target);
	for (int i = test_runs_at_full_speed() ? 4 : 1; i; i--) {
		struct process *tracer = attach_spawn(target->pid, "-d", "1ms");

		while (process_alive(tracer)) {
			kill(target->pid, SIGSTOP);
			usleep(100);
			kill(target->pid, SIGCONT);
			usleep(100);
		}
		if (process_wait(tracer))
			process_fail(tracer, "failed");
		EXPECT_TRUE(is_restored(target->pid));
	}
	ticker_rest(target, 1);
	ticker_finish(target);
}

TEST_HARNESS_MAIN
