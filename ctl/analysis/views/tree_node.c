// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/tree.h"

void tree_node_append(struct tree_node *parent, struct tree_node *node)
{
	node->parent = parent;
	node->previous = parent->last;
	node->next = NULL;
	*(parent->last ? &parent->last->next : &parent->first) = node;
	parent->last = node;
}

void tree_node_unlink(struct tree_node *node)
{
	struct tree_node *parent = node->parent;

	*(node->previous ? &node->previous->next : &parent->first) = node->next;
	*(node->next ? &node->next->previous : &parent->last) = node->previous;
}

struct tree_node *tree_node_add(struct tree_pool *pool,
				struct tree_node *parent, enum tree_kind kind,
				u64 start)
{
	struct tree_node *node = xmalloc(sizeof(*node));

	*node = (struct tree_node){
		.count = 1,
		.start = start,
		.function = NO_FUNCTION,
		.depth = parent->depth + 1,
		.kind = kind,
	};
	pool->bytes += sizeof(*node);
	tree_node_append(parent, node);
	return node;
}

void tree_node_keep(struct tree_pool *pool, struct event_data **slot,
		    const struct event_data *data)
{
	if (*slot) {
		pool->bytes -= sizeof(**slot) + (*slot)->size;
		free(*slot);
		*slot = NULL;
	}
	if (data) {
		size_t size = sizeof(*data) + data->size;

		*slot = memcpy(xmalloc(size), data, size);
		pool->bytes += size;
	}
}

void tree_node_unbind(struct tree_node *node)
{
	if (node->call)
		node->call->user = NULL;
	node->call = NULL;
}

static void free_leaf(struct tree_pool *pool, struct tree_node *node)
{
	tree_node_unbind(node);
	tree_node_keep(pool, &node->data, NULL);
	tree_node_keep(pool, &node->result, NULL);
	tree_node_keep(pool, &node->captured, NULL);
	pool->bytes -= sizeof(*node);
	free(node);
}

void tree_node_remove(struct tree_pool *pool, struct tree_node *node)
{
	tree_node_unlink(node);
	node->parent = NULL;
	while (node) {
		struct tree_node *next = node->first;

		if (next) {
			node->first = next->next;
		} else {
			next = node->parent;
			free_leaf(pool, node);
		}
		node = next;
	}
}

bool tree_node_is_timed(const struct tree_node *node)
{
	if (node->kind == TREE_WAIT)
		return node->outcome != WAIT_FAULT;
	return node->kind == TREE_CALL && node->outcome <= CALL_UNFINISHED &&
	       !(node->flags &
		 (TREE_SUSPENDED | TREE_CONTINUES | TREE_TIMELESS));
}

struct tree_node *tree_skip(const struct tree_node *node,
			    const struct tree_node *root)
{
	for (; node != root; node = node->parent)
		if (node->next)
			return node->next;
	return NULL;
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
