/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Call trees, one for each thread, in bounded memory. When the trees outgrow
 * it, each is handed over as a section and goes on from its running calls.
 */
#ifndef XTRACE_ANALYSIS_VIEWS_TREE_H
#define XTRACE_ANALYSIS_VIEWS_TREE_H

#include "ctl/analysis/views/scope.h"
#include "ctl/analysis/views/tree_node.h"

#define TREE_MEMORY (32U << 20)

enum tree_fold {
	TREE_FOLD_REPEATS,
	TREE_FOLD_NONE,
	TREE_FOLD_ALL,
};

/* All zeroes shows everything. */
struct tree_options {
	/* By catalog index: where trees begin, and what to leave out whole. */
	const bool *roots;
	const bool *excluded;
	/* Chooses the processes and threads. */
	const struct scope *scope;
	u32 max_depth;
	/* Under TREE_FOLD_ALL, this applies to the sums. */
	u64 min_duration_ns;
	/* Only what overlaps these times; a @to of 0 is the trace's end. */
	u64 from;
	u64 to;
	/* Only the call with this function, process, stack and start. */
	const struct call *only;
	enum tree_fold fold;
	/* In place of TREE_MEMORY. */
	size_t memory;
};

struct tree_section {
	u32 process;
	/* 0 for the gaps that fall in no thread's tree. */
	u32 tid;
	/* NULL if it is not known. */
	const char *name;
	struct tree_node root;
};

typedef void tree_show_t(void *context, const struct tree_section *section);

/* Read the rest of a trace. No section that @show gets is empty. */
int tree_read(struct trace_reader *reader, const struct tree_options *options,
	      tree_show_t *show, void *context);

#endif
