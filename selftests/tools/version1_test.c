// SPDX-License-Identifier: GPL-2.0-only
/*
 * version1.data is a real recording, made with --args and --min-duration by the
 * first release. Never replace it: a new format version adds a file of its own.
 */
#include "selftests/lib/harness.h"
#include "selftests/tools/views.h"

static const char *trace(void)
{
	return source_path("selftests/tools/version1.data");
}

TEST(its_figures_stay_the_same)
{
	json_t *report = xtracectl_json("report", trace(), "--json");
	json_t *serve = report_function(report, "serve");
	json_t *hash = report_function(report, "hash");

	EXPECT_STREQ("complete", json_string_at(report, "end"));
	EXPECT_EQ(0, json_array_size(json_object_get(report, "gaps")));
	EXPECT_EQ(21, json_int_at(report, "events"));
	EXPECT_STREQ("/usr/bin/shop", json_string_at(serve, "object"));
	EXPECT_STREQ("/usr/src/shop/shop.c", json_string_at(serve, "file"));
	EXPECT_EQ(12, json_int_at(serve, "line"));
	EXPECT_EQ(2, json_int_at(serve, "calls"));
	EXPECT_EQ(69891576, json_int_at(serve, "total_ns"));
	EXPECT_EQ(785797, json_int_at(serve, "self_ns"));
	EXPECT_EQ(2002, json_int_at(hash, "calls"));
	EXPECT_EQ(525661, json_int_at(hash, "self_ns"));
	EXPECT_EQ(803, json_int_at(hash, "p99_ns"));
	EXPECT_EQ(2, json_int_at(report_function(report, "fail"), "unwound"));
	EXPECT_CONTAINS(output_of("report", trace()),
			"402 ms  wait_for_orders, thread 174 (orders)\n");
}

TEST(its_events_stay_the_same)
{
	const char *dump = output_of("dump", trace());

	EXPECT_CONTAINS(
		dump,
		"0.570483342     172     172   1  enter quote (item=41, tax=0.5)\n"
		"0.570528450     172     172   1  tail  quote -> price\n"
		"0.570567378     172     172   1  enter price (item=42, tax=0.5)\n");
	EXPECT_CONTAINS(
		dump,
		"0.605529533     172     172   1  exit  price = 1303\n"
		"0.605651656     172     172   1  custom serve size=4 text=\"paid\"\n");
}

TEST_HARNESS_MAIN
