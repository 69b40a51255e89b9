// SPDX-License-Identifier: GPL-2.0-only
/* --max-overhead and --min-duration. */
#include "selftests/lib/hazard.h"

static long long count_dropped(const struct process *target)
{
	json_t *status =
		xtracectl_json("status", "--json", strf("%d", target->pid));

	return json_int_at(
		json_array_get(json_object_get(status, "attachments"), 0),
		"dropped");
}

TEST(the_budget_drops_the_hot_function_and_says_so)
{
	struct process *target = served_start("shop");
	struct process *tracer =
		attach_start(target->pid, "--max-overhead", "5%");
	long nr_stocktakes;
	json_t *report;

	ask(target, "start_stocktaking", 0);
	WAIT_UNTIL(count_dropped(target));
	nr_stocktakes = ask(target, "close_shop", 0);
	ask(target, "quick_orders", 10);
	EXPECT_EQ(1, count_dropped(target));
	detach_cleanly(tracer, target->pid);

	report = xtracectl_json("report", "--json");
	EXPECT_EQ(10, report_calls(report, "order"));
	EXPECT_LT(0, nr_stocktakes);
	EXPECT_CONTAINS(xtracectl("report")->out, "--max-overhead");
	EXPECT_CONTAINS(xtracectl("tree", "-f", "order")->out, "order");
	EXPECT_EQ(NULL,
		  strstr(xtracectl("tree", "-f", "order")->out, "  price"));
}

TEST(a_triggers_function_is_never_dropped)
{
	struct process *target = served_start("shop");
	struct process *tracer = attach_start(target->pid, "--max-overhead",
					      "1%", "--flight", "--flight-size",
					      "1M", "--trigger", "price>1000s");
	json_t *report;

	ask(target, "start_stocktaking", 0);
	process_await_stderr(
		tracer,
		"xtracectl: warning: the functions that -f and the triggers name");
	ask(target, "close_shop", 0);
	count_dropped(target);
	ask(target, "quick_orders", 1);
	detach_cleanly(tracer, target->pid);

	report = xtracectl_json("report", "--json");
	EXPECT_EQ(1, report_calls(report, "order"));
	EXPECT_CONTAINS(xtracectl("tree", "-f", "order")->out, "price  x4");
}

static void check_short_calls(struct __test_metadata *_metadata,
			      const char *option)
{
	struct process *target = served_start("shop");
	struct process *tracer =
		attach_start(target->pid, "--min-duration", "400ms", option);
	json_t *report, *order, *price, *stall;
	struct seen_trace *trace;

	ask(target, "quick_orders", 1000);
	ask(target, "slow_order", 450);
	ask(target, "quick_orders", 1000);
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(1, count_entries(trace, "order", ANY_PID));
	EXPECT_EQ(1, count_entries(trace, "stall", ANY_PID));
	EXPECT_EQ(0, count_entries(trace, "price", ANY_PID));

	report = xtracectl_json("report", "--json");
	ASSERT_EQ(2001, report_calls(report, "order"));
	ASSERT_EQ(8004, report_calls(report, "price"));
	ASSERT_EQ(1, report_calls(report, "stall"));
	order = report_function(report, "order");
	price = report_function(report, "price");
	stall = report_function(report, "stall");
	EXPECT_EQ(json_int_at(order, "total_ns"),
		  json_int_at(order, "self_ns") +
			  json_int_at(price, "total_ns") +
			  json_int_at(stall, "total_ns"));
}

TEST(short_calls_are_counted_but_not_stored)
{
	check_short_calls(_metadata, "--exclude=absent");
}

TEST(short_calls_are_counted_in_a_snapshot)
{
	check_short_calls(_metadata, "--flight");
}

TEST_HARNESS_MAIN
