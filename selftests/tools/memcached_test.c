// SPDX-License-Identifier: GPL-2.0-only
/* "make demo-memcached": the real server, recorded under load. */
#include "ctl/util/base.h"
#include "selftests/lib/harness.h"
#include "selftests/tools/views.h"

#define CULPRIT "do_slabs_newslab"
/* 20,000 items, of which a slab holds 885. */
#define NR_SLABS 23

static json_t *cause_named(const json_t *slow, const char *name)
{
	json_t *cause;
	size_t i;

	json_array_foreach(json_object_get(slow, "causes"), i, cause)
		if (!strcmp(name, json_string_at(cause, "function")))
			return cause;
	fail_test("%s is not among the causes", name);
}

TEST(slow_names_the_slab_allocation)
{
	json_t *report, *cause;
	char *over;

	EXPECT_CONTAINS(checked_output(run_command(
				source_path("selftests/demo/memcached"),
				xtracectl_path(),
				build_path("programs/memcached-sleds"),
				build_path("programs/load-memcached"),
				"xtrace.data", "--backend", test_backend(),
				"--max-overhead", "none")),
			"drive_machine: ");
	report = xtracectl_json("report", "--json");
	ASSERT_EQ(0, json_int_at(report, "lost"));
	EXPECT_EQ(20000, report_calls(report, "process_update_command"));
	EXPECT_EQ(NR_SLABS, report_calls(report, CULPRIT));

	/* The p99 depends on what else the machine does; this does not. */
	over = strf("%lldns",
		    json_int_at(report_function(report, CULPRIT), "min_ns"));
	cause = cause_named(xtracectl_json("slow", "drive_machine", "--over",
					   over, "--json"),
			    CULPRIT);
	EXPECT_EQ(NR_SLABS,
		  json_int_at(json_object_get(cause, "slow"), "calls"));
	EXPECT_EQ(0, json_int_at(json_object_get(cause, "ordinary"), "calls"));
	EXPECT_TRUE(json_is_true(json_object_get(cause, "stands_out")));
	EXPECT_CONTAINS(tree_outline("-f", "slabs_alloc", "--fold", "all"),
			strf("." CULPRIT "*%d:", NR_SLABS));
}

TEST_HARNESS_MAIN
