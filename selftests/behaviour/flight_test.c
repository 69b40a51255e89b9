// SPDX-License-Identifier: GPL-2.0-only
/* The flight recorder, its snapshots and its triggers. */
#include <sys/stat.h>

#include "selftests/lib/hazard.h"

/* No quick order takes this long, even in a guest that shares its CPUs. */
#define TRIGGER	 (test_runs_at_full_speed() ? "order>300ms" : "order>900ms")
#define STALL_MS (test_runs_at_full_speed() ? 350 : 1000)

struct orders {
	long first;
	long last;
};

/* The orders in a trace, which must be whole, and numbered without a hole. */
static struct orders orders_in(const char *path)
{
	struct seen_trace *trace = trace_load_whole(path);
	struct orders orders = {};

	vec_for_each(call, &trace->calls) {
		if (strcmp(call->function, "order") != 0)
			continue;
		if (orders.last && (long)call->argument != orders.last + 1)
			fail_test("%s: order %ld follows %ld", path,
				  (long)call->argument, orders.last);
		orders.last = (long)call->argument;
		orders.first = orders.first ?: orders.last;
	}
	trace_unload(trace);
	return orders;
}

#define snapshot(target, ...) \
	xtracectl("snapshot", strf("%d", (target)->pid), ##__VA_ARGS__)

TEST(nothing_is_written_until_asked)
{
	struct process *target = served_start("shop");
	struct process *tracer = attach_start(target->pid, "--flight");

	ask(target, "quick_orders", 10);
	EXPECT_NE(0, access("xtrace.data", F_OK));
	EXPECT_STREQ(strf("%s\n", scratch_path("xtrace.data")),
		     snapshot(target)->out);

	ask(target, "quick_orders", 10);
	kill(tracer->pid, SIGUSR1);
	WAIT_UNTIL(!access("xtrace.data.1", F_OK));

	ask(target, "quick_orders", 10);
	EXPECT_EQ(0, snapshot(target, "-o", "mine")->status);
	ask(target, "quick_orders", 10);
	detach_cleanly(tracer, target->pid);

	EXPECT_EQ(10, orders_in("xtrace.data").last);
	EXPECT_EQ(20, orders_in("xtrace.data.1").last);
	EXPECT_EQ(30, orders_in("mine").last);
	EXPECT_EQ(1, orders_in("xtrace.data.2").first);
	EXPECT_EQ(40, orders_in("xtrace.data.2").last);
}

TEST(a_crash_saves_the_history)
{
	struct process *target = served_start("shop");
	struct process *tracer = attach_start(target->pid, "--flight");

	ask(target, "quick_orders", 10);
	ask_later(target, "crash", 0);
	EXPECT_EQ(128 + SIGSEGV, process_wait(target));
	EXPECT_EQ(0, process_wait(tracer));
	EXPECT_EQ(10, orders_in("xtrace.data").last);
	EXPECT_EQ(1, count_calls(trace_load("xtrace.data"), "crash",
				 CALL_UNFINISHED));
}

TEST(the_history_is_bounded)
{
	struct process *target = served_start("shop");
	struct process *tracer =
		attach_start(target->pid, "--flight-size", "1M", "-f", "order");
	struct orders orders;
	struct stat file;

	/* Each fits the rings, and "status" has them drained. */
	for (int i = 0; i < 3; i++) {
		ask(target, "quick_orders", 200000);
		ASSERT_EQ(0,
			  xtracectl("status", strf("%d", target->pid))->status);
	}
	detach_cleanly(tracer, target->pid);

	orders = orders_in("xtrace.data");
	EXPECT_LT(1, orders.first);
	EXPECT_EQ(600000, orders.last);
	ASSERT_EQ(0, stat("xtrace.data", &file));
	EXPECT_GE(2 << 20, file.st_size);
}

TEST(snapshots_of_a_busy_target_are_whole)
{
	struct process *target = served_start("shop");
	struct process *tracer = attach_start(target->pid, "--flight");
	long last = 0;

	ask(target, "quick_orders", 1);
	ask(target, "start_selling", 0);
	for (int i = 0; i < 3; i++) {
		struct orders orders;

		ASSERT_EQ(0, snapshot(target, "-o", "busy")->status);
		orders = orders_in("busy");
		EXPECT_EQ(1, orders.first);
		EXPECT_LE(last, orders.last);
		last = orders.last;
	}
	ask(target, "close_shop", 0);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(ask(target, "quick_orders", 0),
		  orders_in("xtrace.data").last);
}

TEST(a_failed_snapshot_loses_no_history)
{
	struct process *target = served_start("shop");
	struct process *tracer = attach_start(target->pid, "--flight"), *failed;

	ask(target, "quick_orders", 10);
	failed = snapshot(target, "-o", "no/such/file");
	EXPECT_EQ(1, failed->status);
	EXPECT_CONTAINS(failed->err, "no/such/file");
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(10, orders_in("xtrace.data").last);

	tracer = attach_spawn(target->pid, "--flight", "-o", "no/such/file");
	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err, "no/such/file");
	EXPECT_EQ(0, changed_text_bytes(target->pid));
}

TEST(each_slow_call_gets_a_snapshot)
{
	struct process *target = served_start("shop");
	struct process *tracer = attach_start(target->pid, "--trigger", TRIGGER,
					      "--trigger-interval", "1ms");

	ask(target, "quick_orders", 100);
	ask(target, "slow_order", STALL_MS);
	EXPECT_CONTAINS(process_await_stderr(tracer, "saved "),
			"xtrace.data: order took ");
	ask(target, "slow_order", STALL_MS);
	EXPECT_CONTAINS(process_await_stderr(tracer, "saved "),
			"xtrace.data.1: order took ");
	ask(target, "quick_orders", 100);
	detach_cleanly(tracer, target->pid);

	EXPECT_EQ(101, orders_in("xtrace.data").last);
	EXPECT_EQ(102, orders_in("xtrace.data.1").last);
	EXPECT_NE(0, access("xtrace.data.2", F_OK));
}

TEST(slow_calls_within_the_interval_share_a_snapshot)
{
	struct process *target = served_start("shop");
	struct process *tracer =
		attach_start(target->pid, "--trigger", "stall > 1ms",
			     "--trigger-interval", "3600s", "-f", "order");

	ask(target, "slow_order", 2);
	process_await_stderr(tracer, "saved ");
	for (int i = 0; i < 5; i++)
		ask(target, "slow_order", 2);
	detach_cleanly(tracer, target->pid);

	EXPECT_CONTAINS(tracer->err, "the longest of 5 slow calls");
	EXPECT_EQ(6, orders_in("xtrace.data.1").last);
	EXPECT_NE(0, access("xtrace.data.2", F_OK));
}

TEST(a_quiet_trigger_saves_nothing)
{
	struct process *target = served_start("shop");
	struct process *tracer =
		attach_start(target->pid, "--trigger", "order>1000s");

	ask(target, "quick_orders", 100);
	detach_cleanly(tracer, target->pid);
	EXPECT_CONTAINS(tracer->err, "nothing is saved");
	EXPECT_NE(0, access("xtrace.data", F_OK));

	tracer = attach_spawn(target->pid, "--trigger", "odrer>1ms");
	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err, "order");
	EXPECT_EQ(2, process_wait(
			     attach_spawn(target->pid, "--trigger", "order")));
}

TEST_HARNESS_MAIN
