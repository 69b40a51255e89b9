// SPDX-License-Identifier: GPL-2.0-only
/*
 * version2.data is a real recording, made with --args and drained by two lanes. The
 * program slid 1,000 beads on CPU 1, and then 1,000 on CPU 0. Never replace it.
 */
#include "selftests/lib/harness.h"
#include "selftests/tools/views.h"

#define BEADS 2000

static const char *trace(void)
{
	return source_path("selftests/tools/version2.data");
}

TEST(its_figures_stay_the_same)
{
	json_t *report = xtracectl_json("report", trace(), "--json");
	json_t *slide = report_function(report, "slide");

	EXPECT_STREQ("complete", json_string_at(report, "end"));
	EXPECT_EQ(0, json_array_size(json_object_get(report, "gaps")));
	EXPECT_EQ(4 * BEADS, json_int_at(report, "events"));
	EXPECT_EQ(BEADS, json_int_at(slide, "calls"));
	EXPECT_EQ(164475, json_int_at(slide, "total_ns"));
	EXPECT_EQ(106250, json_int_at(slide, "self_ns"));
	EXPECT_EQ(14768, json_int_at(slide, "max_ns"));
}

TEST(its_values_are_the_programs_in_order)
{
	const char *at = output_of("dump", trace());

	EXPECT_CONTAINS(
		at,
		"0.228258444   21949   21949   1  exit  scale = 500\n"
		"0.234480546   21949   21949   0  enter slide (bead=1000)\n");
	for (int bead = 1; bead <= BEADS; bead++) {
		at = strstr(at, "enter scale ");
		ASSERT_NE(NULL, at);
		at += strlen("enter scale ");
		ASSERT_STREQ(strf("(bead=%d, by=0.5)", bead),
			     strf("%.*s", (int)strcspn(at, "\n"), at));
		at = strstr(at, "scale = ");
		ASSERT_NE(NULL, at);
		ASSERT_EQ(bead / 2, strtol(at + strlen("scale = "), NULL, 10));
	}
}

TEST_HARNESS_MAIN
