// SPDX-License-Identifier: GPL-2.0-only
/* However little memory a tree has, and however it folds, its sums are true. */
#include "ctl/analysis/open.h"
#include "ctl/analysis/views/tree.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/history.h"

#define LITTLE_MEMORY 4096

struct sums {
	u64 calls[HISTORY_FUNCTIONS];
	u64 self_ns[HISTORY_FUNCTIONS];
	u64 sections;
	u64 continues;
	u64 continued;
	u64 most_nodes;
	u64 longest_ns;
};

static void add_section(void *context, const struct tree_section *section)
{
	const struct tree_node *root = &section->root, *node = root;
	struct sums *sums = context;
	u64 nodes = 0;

	sums->sections++;
	while ((node = tree_next(node, root))) {
		if (node->depth != node->parent->depth + 1)
			fail_test("a node at depth %u is misplaced",
				  node->depth);
		nodes++;
		if (node->kind != TREE_CALL)
			continue;
		if (!(node->flags & (TREE_CONTINUED | TREE_RESUMED)))
			sums->calls[node->function] += node->count;
		sums->self_ns[node->function] += node->self_ns;
		sums->continues += !!(node->flags & TREE_CONTINUES);
		sums->continued += !!(node->flags & TREE_CONTINUED);
		sums->longest_ns = max(sums->longest_ns, node->max_ns);
	}
	sums->most_nodes = max(sums->most_nodes, nodes);
}

static struct sums sum_trees(enum tree_fold fold, size_t memory)
{
	struct tree_options options = { .fold = fold, .memory = memory };
	struct trace_reader *reader;
	struct sums sums = {};

	if (trace_open("trace", NULL, &reader) ||
	    tree_read(reader, &options, add_section, &sums))
		fail_test("cannot read the trace");
	trace_close(reader);
	return sums;
}

TEST(sections_add_up_to_the_history)
{
	for (u64 seed = 0; seed < 48; seed++) {
		unsigned int features = seed % 8;
		bool timed = !(features & (WITH_UNWINDS | WITH_LOSSES));
		struct history history;
		struct stats stats = {};
		struct sums sums;

		history_make(&history, seed, 3000, features);
		history_save(&history, "trace", UINT32_MAX);
		stats_of_file(&stats, "trace");
		sums = sum_trees(seed % 3, seed < 24 ? LITTLE_MEMORY : 0);
		ASSERT_EQ(sums.continues, sums.continued);
		for (u32 i = 0; i < HISTORY_FUNCTIONS; i++) {
			ASSERT_EQ(stats_function(&stats, i)->calls,
				  sums.calls[i]);
			if (timed)
				ASSERT_EQ(stats_function(&stats, i)->self_ns,
					  sums.self_ns[i]);
		}
		stats_release(&stats);
		history_release(&history);
	}
}

TEST(a_long_loop_folds_whole_or_comes_in_bounded_sections)
{
	struct synth *synth = synth_new();
	struct sums sums;

	synth_enter(synth, 0, "main");
	for (u64 i = 0; i < 10000; i++)
		synth_call(synth, 10 * i, 10 * i + 3, i % 2 ? "odd" : "even");
	synth_exit(synth, 100000);
	synth_save(synth, "trace");

	sums = sum_trees(TREE_FOLD_REPEATS, LITTLE_MEMORY);
	EXPECT_EQ(1, sums.sections);
	EXPECT_EQ(3, sums.most_nodes);

	sums = sum_trees(TREE_FOLD_NONE, LITTLE_MEMORY);
	EXPECT_GE(LITTLE_MEMORY / sizeof(struct tree_node), sums.most_nodes);
	EXPECT_EQ(sums.sections - 1, sums.continues);
	EXPECT_EQ(100000, sums.longest_ns);
}

TEST_HARNESS_MAIN
