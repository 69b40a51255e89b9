// SPDX-License-Identifier: GPL-2.0-only
/* .NET on each backend. tools/dotnet_methods_test.c has the rest. */
#include "selftests/lib/harness.h"

#include "selftests/lib/dotnet.h"
#include "selftests/lib/events.h"
#include "selftests/lib/observe.h"

TEST(a_service_is_attached_again_after_its_tracer_dies)
{
	struct process *shop = shop_start(), *tracer;
	struct seen_trace *trace;

	EXPECT_EQ(10, shop_ask(shop, "inlined", 10));
	EXPECT_EQ(0, shop_ask(shop, "has_hooks", 0));
	tracer = attach_start(shop->pid, "-f", "Shop.Cart.*");
	EXPECT_EQ(1, shop_ask(shop, "has_hooks", 0));
	EXPECT_EQ(10, shop_ask(shop, "inlined", 10));
	process_stop(tracer, SIGKILL);
	WAIT_UNTIL(is_restored(shop->pid));
	WAIT_UNTIL(!shop_ask(shop, "has_hooks", 0));
	EXPECT_EQ(10, shop_ask(shop, "inlined", 10));

	tracer = attach_start(shop->pid, "-f", "Shop.*");
	EXPECT_EQ(1000, shop_ask(shop, "inlined", 1000));
	EXPECT_EQ(5, shop_ask(shop, "shapes", 5));
	EXPECT_EQ(0, attach_stop(tracer));
	EXPECT_TRUE(is_restored(shop->pid));
	EXPECT_EQ(10, shop_ask(shop, "inlined", 10));
	EXPECT_EQ(0, process_wait(shop));

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(1000, count_calls(trace, "Shop.Cart.Add", CALL_RETURNED));
	EXPECT_EQ(5, count_calls(trace, "Shop.Shapes.Refs", CALL_RETURNED));
	EXPECT_EQ(1000 + 5 * 14, count_entries(trace, NULL, ANY_PID));
}

TEST_HARNESS_MAIN
