// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/tree_wait.h"

static bool is_wanted(const struct tree_options *options, bool in_call,
		      const struct wait *wait)
{
	if (wait->end < options->from || wait->start > options->to ||
	    (!in_call && (options->only || options->roots)))
		return false;
	/* Faults have no length, and stay or go with their call. */
	if (wait->cause.state == WAIT_FAULT)
		return in_call || !options->min_duration_ns;
	return wait->end - wait->start >= options->min_duration_ns ||
	       options->fold == TREE_FOLD_ALL;
}

void tree_add_wait(struct tree_pool *pool, struct tree_node *parent,
		   const struct tree_options *options, const struct wait *wait)
{
	struct {
		u64 size;
		struct wait_cause cause;
	} data = { sizeof(data.cause), wait->cause };
	struct tree_node *node;

	if (!is_wanted(options, parent->kind == TREE_CALL, wait))
		return;
	node = tree_node_add(pool, parent, TREE_WAIT, wait->start);
	node->outcome = wait->cause.state;
	node->function = wait->cause.reason;
	node->flags = wait->is_unfinished ? TREE_STILL_WAITING : 0;
	node->duration_ns = node->max_ns = wait->end - wait->start;
	tree_node_keep(pool, &node->data, (void *)&data);
}

struct wait_cause tree_wait_cause(const struct tree_node *node)
{
	struct wait_cause cause = {
		.state = node->outcome,
		.reason = node->function,
		.peer_function = NO_FUNCTION,
	};

	if (node->data)
		memcpy(&cause, node->data->bytes, sizeof(cause));
	return cause;
}
