// SPDX-License-Identifier: GPL-2.0-only
/* tree, slow and diff on real recordings. */
#include "ctl/util/base.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/served.h"
#include "selftests/tools/views.h"

/* Where a line of a tree has the function. */
#define FUNCTION_COLUMN 33

/* The tree's text, less its heading and all that depends on time. */
static char *timeless(char *tree)
{
	file_write("tree", tree, strlen(tree));
	return checked_output(run_command(
		"sed", "-E",
		strf("1,2d; s/^.{%d}//; s/(, longest| after) [0-9.]+ [a-z]+//",
		     FUNCTION_COLUMN),
		"tree"));
}

TEST(a_tree_has_every_mark)
{
	struct process *target = served_start("story");
	struct process *tracer = attach_start(target->pid, "--args");

	EXPECT_EQ(57, ask(target, "tell", 3));
	EXPECT_EQ(2, ask(target, "hang", 1));
	detach_cleanly(tracer, target->pid);

	EXPECT_CONTAINS(output_of("tree"),
			strf("thread %d (narrator) of process %d", target->pid,
			     target->pid));
	EXPECT_STREQ("tell(repeats=3) = 57\n"
		     "  relay(value=20)  [tail call]\n"
		     "    leaf(value=40) = 41\n"
		     "  leaf(value=0) = 1  x3\n"
		     "  raise_error(code=7)  [unwound]\n"
		     "  * event \"the end\"\n"
		     "  scale(point, int) (at={x=1, y=2.5}, factor=2) = 6\n"
		     "hang(value=1)  [unfinished]\n"
		     "  leaf(value=1) = 2\n",
		     timeless(output_of("tree")));
	EXPECT_CONTAINS(output_of("slow", "hang"), "1 unfinished (running for");
	EXPECT_CONTAINS(output_of("slow", "tell"), "tell: 1 call, usually");
	EXPECT_CONTAINS(error_of(2, "slow", "xtrace.data", "tell"),
			"name the function first");
}

TEST(diff_compares_two_attachments)
{
	struct process *target = served_start("story");
	json_t *diff, *leaf;

	for (long repeats = 9; repeats <= 99; repeats += 90) {
		struct process *tracer = attach_start(target->pid);

		ask(target, "tell", repeats);
		detach_cleanly(tracer, target->pid);
	}
	diff = xtracectl_json("diff", "xtrace.data.old", "xtrace.data",
			      "--sort", "calls", "--json");
	leaf = json_array_get(json_object_get(diff, "functions"), 0);
	EXPECT_STREQ("leaf", json_string_at(leaf, "name"));
	EXPECT_EQ(10, json_int_at(json_object_get(leaf, "before"), "calls"));
	EXPECT_EQ(100, json_int_at(json_object_get(leaf, "after"), "calls"));
}

TEST_HARNESS_MAIN
