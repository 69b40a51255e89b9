// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/util/base.h"
#include "selftests/lib/harness.h"
#include "selftests/tools/views.h"

static void save_traces(void)
{
	struct synth *synth = synth_new();

	synth_call(synth, 0, 50, "same");
	synth_call(synth, 100, 200, "slower");
	synth_call(synth, 300, 330, "removed");
	synth_call(synth, 400, 480, "faster");
	synth_save(synth, "old");

	synth = synth_new();
	synth_call(synth, 0, 20, "faster");
	synth_call(synth, 20, 40, "faster");
	synth_call(synth, 100, 2100, "slower");
	synth_call(synth, 3000, 3050, "same");
	synth_call(synth, 4000, 4010, HOSTILE_NAME);
	synth_gap(synth, 5000, 5000, GAP_LOST, 3);
	synth_save(synth, "new");
}

static json_t *row_of(const json_t *diff, size_t index)
{
	return json_array_get(json_object_get(diff, "functions"), index);
}

static char *side_of(const json_t *row, const char *side)
{
	return json_dumps(json_object_get(row, side), JSON_COMPACT);
}

TEST(the_largest_change_comes_first)
{
	save_traces();
	EXPECT_STREQ(
		"before: old, 480 ns, 8 events, 0 lost\n"
		" after: new, 5.00 us, 10 events, 3 lost\n"
		"Lost events are missing from the counts and sums; compare the percentiles.\n"
		"\n"
		"SELF CHANGE     SELF          TOTAL          CALLS            P50            P99       FUNCTION\n"
		"   +1.90 us  2.00 us x20    2.00 us x20          1 =      2.00 us x20    2.00 us x20   slower\n"
		"     -40 ns    40 ns -50%     40 ns -50%         2 +100%    20 ns -75%     20 ns -75%  faster\n"
		"     -30 ns     0 ns gone      0 ns gone         0 gone         -              -       removed\n"
		"     +10 ns    10 ns new      10 ns new          1 new      10 ns          10 ns       " HOSTILE_TEXT
		"\n"
		"          0    50 ns =        50 ns =            1 =        50 ns =        50 ns =     same\n",
		output_of("diff", "old", "new"));
}

TEST(json_has_both_sides)
{
	json_t *diff;

	save_traces();
	diff = xtracectl_json("diff", "old", "new", "--json");
	EXPECT_EQ(3, json_int_at(json_object_get(diff, "after"), "lost"));
	EXPECT_STREQ(
		"{\"self_ns\":30,\"total_ns\":30,\"calls\":1,\"p50_ns\":30,\"p99_ns\":30}",
		side_of(row_of(diff, 2), "before"));
	EXPECT_STREQ(
		"{\"self_ns\":0,\"total_ns\":0,\"calls\":0,\"p50_ns\":null,\"p99_ns\":null}",
		side_of(row_of(diff, 2), "after"));
	EXPECT_STREQ(HOSTILE_NAME, json_string_at(row_of(diff, 3), "name"));
}

TEST(rows_can_be_chosen_and_sorted)
{
	json_t *diff;

	save_traces();
	diff = xtracectl_json("diff", "old", "new", "--json", "--sort", "calls",
			      "-f", "*er");
	EXPECT_STREQ("faster", json_string_at(row_of(diff, 0), "name"));
	EXPECT_STREQ("slower", json_string_at(row_of(diff, 1), "name"));
	EXPECT_EQ(NULL, row_of(diff, 2));
	EXPECT_CONTAINS(output_of("diff", "old", "new", "-n", "1"),
			"slower\n(4 more functions;");
}

static void save_libraries(const char *path, const char *library, u64 ns)
{
	struct synth *synth = synth_new();
	struct catalog *catalog = &synth->catalog;

	synth_call(synth, 0, 10, "init");
	synth->object = catalog_add_object(catalog, library, "", false);
	synth_call(synth, 20, 20 + ns, "twin");
	catalog_name_function(catalog, synth_function(synth, "twin"), "init");
	synth_save(synth, path);
}

TEST(functions_pair_across_library_versions_but_not_across_objects)
{
	json_t *diff, *row;

	save_libraries("old", "/lib/libz.so.1.2", 30);
	save_libraries("new", "/opt/libz.so.1.3", 70);
	diff = xtracectl_json("diff", "old", "new", "--json");
	row = row_of(diff, 0);
	EXPECT_STREQ("/opt/libz.so.1.3", json_string_at(row, "object"));
	EXPECT_EQ(30, json_int_at(json_object_get(row, "before"), "self_ns"));
	EXPECT_EQ(70, json_int_at(json_object_get(row, "after"), "self_ns"));
	EXPECT_STREQ(SYNTH_OBJECT, json_string_at(row_of(diff, 1), "object"));
	EXPECT_EQ(NULL, row_of(diff, 2));
}

TEST(bad_requests_are_explained)
{
	save_traces();
	EXPECT_CONTAINS(error_of(2, "diff", "old"), "name two traces");
	EXPECT_CONTAINS(error_of(2, "diff", "old", "new", "-s", "size"),
			"p50 or p99");
	EXPECT_CONTAINS(error_of(1, "diff", "old", "missing"), "missing");
	EXPECT_CONTAINS(error_of(1, "diff", "old", "new", "-f", "none"),
			"'none'");
}

TEST_HARNESS_MAIN
