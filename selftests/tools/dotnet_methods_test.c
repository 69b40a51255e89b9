// SPDX-License-Identifier: GPL-2.0-only
/* What traces of the real .NET runtime hold. */
#include "selftests/lib/harness.h"

#include "selftests/lib/dotnet.h"
#include "selftests/lib/events.h"
#include "selftests/lib/observe.h"
#include "selftests/lib/xtraced.h"

#define TRACE	"xtrace.data"
#define THREADS 8

static size_t returned(const struct seen_trace *trace, const char *method)
{
	return count_calls(trace, method, CALL_RETURNED);
}

static int last_depth(const struct seen_trace *trace, const char *function)
{
	int depth = -1;

	vec_for_each(call, &trace->calls)
		if (!strcmp(call->function, function))
			depth = (int)call->depth;
	return depth;
}

static struct seen_trace *finish_run(struct process *run)
{
	if (process_wait(run))
		process_fail(run, "failed");
	return trace_load_whole(TRACE);
}

static struct seen_trace *finish_attach(struct process *tracer)
{
	if (attach_stop(tracer))
		process_fail(tracer, "failed");
	return trace_load_whole(TRACE);
}

TEST(run_traces_the_application_from_main_under_its_names)
{
	struct process *run = shop_run();
	struct seen_trace *trace;

	shop_ask(run, "names", 0);
	EXPECT_EQ(45, shop_ask(run, "async", 10));
	trace = finish_run(run);

	EXPECT_EQ(1, returned(trace, "Driver.Main"));
	EXPECT_EQ(2, returned(trace, "Shop.Box<T>.Lid<U>.Open"));
	EXPECT_EQ(2, returned(trace, "Shop.Cart.Pick<T>"));
	EXPECT_EQ(1, returned(trace, "Shop.Cart.Price(int)"));
	EXPECT_EQ(1, returned(trace, "Shop.Cart.Price(string, int[])"));
	EXPECT_EQ(1, returned(trace, "Shop.Cart.Größe"));
	EXPECT_EQ(10, returned(trace, "Shop.Orders.PayAsync"));
	EXPECT_EQ(30,
		  count_entries(trace, "Shop.Orders.PayAsync(body)", ANY_PID));
	EXPECT_EQ(0, trace->gaps[GAP_LATE]);
	vec_for_each(event, &trace->events)
		ASSERT_STREQ("Shop.dll", basename(event->object));
}

TEST(tail_calls_exceptions_and_native_calls_share_a_tree)
{
	struct process *run = shop_run("-f", "Shop.*", "-f", "native_*");
	long pid = shop_ask(run, "own_pid", 0);
	struct seen_trace *trace;
	int top;

	EXPECT_EQ(1, shop_ask(run, "tails", 1000));
	EXPECT_EQ(50, shop_ask(run, "throw", 50));
	/* The first call loads the library, which is then patched. */
	EXPECT_EQ(2, shop_ask(run, "native", 1));
	WAIT_UNTIL(count_mappings(pid, "xtrace-arena") == 2);
	EXPECT_EQ(0,
		  xtracectl("set", strf("%ld", pid), "-f", "native_*")->status);
	EXPECT_EQ(40, shop_ask(run, "native", 20));
	trace = finish_run(run);

	EXPECT_EQ(500,
		  count_calls(trace, "Shop.Tails.Even", CALL_TAIL_UNTRACED));
	EXPECT_EQ(500,
		  count_calls(trace, "Shop.Tails.Odd", CALL_TAIL_UNTRACED));
	EXPECT_EQ(1, returned(trace, "Shop.Tails.Even"));

	top = last_depth(trace, "Shop.Faults.Catch");
	EXPECT_EQ(50, returned(trace, "Shop.Faults.Catch"));
	EXPECT_EQ(50, count_calls(trace, "Shop.Faults.Pass", CALL_UNWOUND));
	EXPECT_EQ(50, count_calls(trace, "Shop.Faults.Throw", CALL_UNWOUND));
	EXPECT_EQ(top + 1, last_depth(trace, "Shop.Faults.Recover"));

	EXPECT_EQ(21, returned(trace, "Shop.Bridge.Back"));
	EXPECT_LE(20, returned(trace, "native_relay"));
	EXPECT_EQ(top + 1, last_depth(trace, "native_relay"));
	EXPECT_EQ(top + 2, last_depth(trace, "Shop.Bridge.Back"));
	EXPECT_EQ(0, trace->orphans);
}

TEST(every_shape_survives_compacting_collections)
{
	static const char *const methods[] = {
		"Ints",	      "Longs",	   "Doubles",	"Floats",  "LongDouble",
		"DoubleLong", "Big",	   "Reference", "RefLong", "LongRef",
		"Refs",	      "DoubleRef", "Eight",	"Six",
	};
	struct process *shop = shop_start();

	shop_ask(shop, "collect", 0);
	for (int args = 0; args < 2; args++) {
		struct process *tracer = attach_start(shop->pid, "-f",
						      "Shop.Shapes.*",
						      args ? "--args" : NULL);
		struct seen_trace *trace;

		EXPECT_EQ(10000, shop_ask(shop, "shapes", 10000));
		trace = finish_attach(tracer);
		for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
			EXPECT_EQ(10000, returned(trace, strf("Shop.Shapes.%s",
							      methods[i])));
	}
}

TEST(methods_are_recorded_without_rseq)
{
	struct seen_trace *trace;
	struct process *run;

	setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0", 1);
	run = shop_run("-f", "Shop.*");
	EXPECT_EQ(1000, shop_ask(run, "shapes", 1000));
	EXPECT_EQ(5, shop_ask(run, "throw", 5));
	trace = finish_run(run);
	EXPECT_EQ(1000, returned(trace, "Shop.Shapes.Refs"));
	EXPECT_EQ(5, count_calls(trace, "Shop.Faults.Pass", CALL_UNWOUND));
	EXPECT_EQ(1, last_depth(trace, "Shop.Faults.Recover"));
}

TEST(arguments_and_results_are_shown)
{
	struct process *run = shop_run("--args", "-f", "Shop.*");
	char *tree;

	shop_ask(run, "values", 0);
	shop_ask(run, "shapes", 1);
	finish_run(run);

	tree = xtracectl("tree")->out;
	EXPECT_CONTAINS(
		tree,
		"count=-3, gift=true, weight=2.5, size=7, id=18446744073709551615, price=-0.25) = 0.75");
	EXPECT_CONTAINS(
		tree,
		"Eight(a=0, b=2, c=3, d=4, e=5, f=6, g=7, h=8) = 8.765432e+07");
	EXPECT_CONTAINS(
		tree, "Pack(weight=1.5, pair=<unknown>, count=<unknown>) = -3");
}

TEST(no_call_is_lost_to_the_optimiser)
{
	struct process *shop, *tracer;
	struct seen_trace *trace;

	setenv("DOTNET_TC_CallCountingDelayMs", "0", 1);
	shop = shop_start();
	for (int i = 0; i < 100; i++)
		shop_ask(shop, "loop", 100000);

	tracer = attach_start(shop->pid, "-f", "Shop.Cart.*");
	EXPECT_EQ(200000, shop_ask(shop, "loop", 200000));
	for (int i = 0; i < 200; i++)
		shop_ask(shop, "loop", 100);
	trace = finish_attach(tracer);
	EXPECT_EQ(201, returned(trace, "Shop.Cart.Loop"));
	EXPECT_EQ(220000, returned(trace, "Shop.Cart.Add"));
}

TEST(set_changes_the_methods)
{
	struct process *shop = shop_start();
	struct process *tracer = attach_start(shop->pid, "-f", "Shop.Cart.Add",
					      "-f", "Driver.Inlined");
	char *pid = strf("%d", shop->pid);
	struct seen_trace *trace;

	shop_ask(shop, "inlined", 1);
	EXPECT_EQ(0, xtracectl("set", pid, "-x", "Driver.*", "-f", "*.Next")
			     ->status);
	shop_ask(shop, "inlined", 10);
	shop_ask(shop, "tiny", 7);
	trace = finish_attach(tracer);
	EXPECT_EQ(1, returned(trace, "Driver.Inlined"));
	EXPECT_EQ(11, returned(trace, "Shop.Cart.Add"));
	EXPECT_EQ(7, returned(trace, "Shop.Cart.Next"));
}

TEST(the_framework_stays_precompiled_until_it_is_named)
{
	struct process *shop, *tracer;

	/* Then nothing is compiled in the background. */
	setenv("DOTNET_TieredCompilation", "0", 1);
	shop = shop_start();
	EXPECT_EQ(shop_ask(shop_start_plain(), "compiled", 0),
		  shop_ask(shop, "compiled", 0));
	EXPECT_EQ(1, shop_ask(shop, "framework", 1));
	tracer = attach_start(shop->pid, "-f", "System.Version.Parse(string)");
	EXPECT_EQ(9, shop_ask(shop, "framework", 9));
	EXPECT_EQ(9, count_entries(finish_attach(tracer), NULL, ANY_PID));
}

TEST(methods_are_listed_and_the_daemon_counts_them)
{
	struct process *shop = shop_start();
	char *list = xtracectl("list", strf("%d", shop->pid))->out;
	struct xtraced *daemon;

	EXPECT_CONTAINS(list, " Shop.Box<T>.Lid<U>.Open\n");
	EXPECT_EQ(NULL, strstr(list, "dotnet_runtime"));

	shop_ask(shop, "rename", shop->pid);
	daemon = xtraced_start(strf(
		"[rule shop]\ncomm = shop%d\nfunctions = Shop.*\n", shop->pid));
	xtraced_await(daemon, shop);
	shop_ask(shop, "work", 12);
	WAIT_UNTIL(xtraced_calls(daemon, "shop", "Shop.Cart.Add") == 12);
}

TEST(mistakes_are_explained)
{
	struct process *plain = shop_start_plain(), *shop = shop_start(), *run;

	expect_refusal(attach_spawn(plain->pid), "xtracectl flags dotnet");
	expect_refusal(attach_spawn(shop->pid, "-f", "Shop.Cart.Ad"),
		       "Shop.Cart.Add");
	expect_refusal(xtracectl_start("list", strf("%d", plain->pid)),
		       "xtracectl flags dotnet");
	EXPECT_TRUE(is_untouched(plain->pid));
	EXPECT_TRUE(is_untouched(shop->pid));

	run = shop_run("-f", "Nothing");
	EXPECT_CONTAINS(process_finish(run)->err, "no method that process");
}

/* Each cycle waits for the scheduler many times, so a busy machine is slow. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 900

TEST(busy_threads_survive_many_attachments)
{
	int cycles = test_runs_at_full_speed() ? 100 : 5;
	struct process *shop = shop_start();

	shop_ask(shop, "collect", 0);
	EXPECT_EQ(THREADS, shop_ask(shop, "crowd", 0));
	for (int cycle = 1; cycle <= cycles; cycle++) {
		struct process *tracer =
			attach_start(shop->pid, "-f", "Shop.*");
		struct seen_trace *trace;

		ASSERT_EQ(cycle, shop_ask(shop, "round", 100));
		trace = finish_attach(tracer);
		ASSERT_EQ(THREADS * 100, returned(trace, "Shop.Cart.Add"));
		trace_unload(trace);
	}
	EXPECT_TRUE(is_restored(shop->pid));
	EXPECT_EQ(0, process_wait(shop));
}

TEST_HARNESS_MAIN
