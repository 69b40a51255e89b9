// SPDX-License-Identifier: GPL-2.0-or-later
/* Folding keeps counts and times exact: a folded node has the sums of both. */
#include "ctl/analysis/views/tree.h"

/* The most calls in a loop's body for which it is still seen to repeat. */
#define LONGEST_RUN 8

/* Not symmetric: in recursion, @hash and @value are often equal. */
static u64 mix(u64 hash, u64 value)
{
	hash = hash * UINT64_C(0xbf58476d1ce4e5b9) + value + 1;
	hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

static u64 mix_data(u64 hash, const struct event_data *data)
{
	hash = mix(hash, data ? data->size + 1 : 0);
	for (size_t i = 0; data && i < data->size; i++)
		hash = mix(hash, data->bytes[i]);
	return hash;
}

/* Nodes that differ in this are never folded together. */
static u64 identity(const struct tree_node *node)
{
	u32 marks = node->flags & ~TREE_IN_TURN;

	return map_key(node->function,
		       marks << 16 | node->kind << 8 | node->outcome);
}

static u64 shape_of(const struct tree_node *node)
{
	u64 hash = mix(1, identity(node));

	if (node->call)
		return 0;
	hash = mix_data(mix_data(hash, node->data), node->result);
	hash = mix_data(hash, node->captured);
	for (struct tree_node *child = node->first; child;
	     child = child->next) {
		if (!child->shape)
			return 0;
		hash = mix(hash, child->shape);
	}
	return hash ?: 1;
}

static void add_figures(struct tree_node *into, const struct tree_node *from)
{
	into->count += from->count;
	into->duration_ns += from->duration_ns;
	into->self_ns += from->self_ns;
	into->unsure_ns += from->unsure_ns;
	into->lost += from->lost;
	into->max_ns = max(into->max_ns, from->max_ns);
	into->flags |= from->flags;
}

static void absorb_twin(struct tree_pool *pool, struct tree_node *into,
			struct tree_node *twin)
{
	struct tree_node *a = into, *b = twin;

	for (; a && b; a = tree_next(a, into), b = tree_next(b, twin))
		add_figures(a, b);
	tree_node_remove(pool, twin);
}

static bool runs_match(const struct tree_node *a, const struct tree_node *b,
		       unsigned int length)
{
	for (; length; length--, a = a->previous, b = b->previous)
		if (!a || !a->shape || a->shape != b->shape)
			return false;
	return true;
}

/* Fold the run that ends at @end into the one before it, if they are alike. */
static void fold_run(struct tree_pool *pool, struct tree_node *end)
{
	struct tree_node *earlier = end->previous;
	unsigned int length = 1;

	while (!runs_match(earlier, end, length)) {
		if (!earlier || length++ == LONGEST_RUN)
			return;
		earlier = earlier->previous;
	}
	for (unsigned int i = 0; i < length; i++) {
		struct tree_node *twin = end;

		end = end->previous;
		if (length > 1)
			earlier->flags |= TREE_IN_TURN;
		absorb_twin(pool, earlier, twin);
		earlier = earlier->previous;
	}
}

static void fold_children(struct tree_pool *pool, struct tree_node *parent)
{
	for (struct tree_node *node = parent->first, *next; node; node = next) {
		next = node->next;
		fold_run(pool, node);
	}
}

static struct tree_node *first_to_fold(struct tree_node *node)
{
	while (!node->shape && node->first)
		node = node->first;
	return node;
}

void tree_fold_repeats(struct tree_pool *pool, struct tree_node *root)
{
	struct tree_node *node = first_to_fold(root);

	while (node != root) {
		if (!node->shape) {
			fold_children(pool, node);
			node->shape = shape_of(node);
		}
		node = node->next ? first_to_fold(node->next) : node->parent;
	}
	fold_children(pool, root);
}

static void keep_if_same(struct tree_pool *pool, struct event_data **slot,
			 const struct event_data *other)
{
	if (*slot && (!other || other->size != (*slot)->size ||
		      memcmp(other->bytes, (*slot)->bytes, other->size) != 0))
		tree_node_keep(pool, slot, NULL);
}

static void absorb_sibling(struct tree_pool *pool, struct tree_node *into,
			   struct tree_node *from)
{
	add_figures(into, from);
	keep_if_same(pool, &into->data, from->data);
	keep_if_same(pool, &into->result, from->result);
	keep_if_same(pool, &into->captured, from->captured);
	while (from->first) {
		struct tree_node *child = from->first;

		tree_node_unlink(child);
		tree_node_append(into, child);
	}
	tree_node_remove(pool, from);
}

static void merge_children(struct tree_pool *pool, struct tree_node *parent)
{
	struct map seen = {};

	for (struct tree_node *node = parent->first, *next; node; node = next) {
		struct tree_node *like = map_get(&seen, identity(node));

		next = node->next;
		if (node->call)
			continue;
		if (like)
			absorb_sibling(pool, like, node);
		else if (next)
			map_put(&seen, identity(node), node);
	}
	map_release(&seen, NULL);
}

void tree_fold_all(struct tree_pool *pool, struct tree_node *root)
{
	for (struct tree_node *node = root; node; node = tree_next(node, root))
		merge_children(pool, node);
}

static bool is_shorter(const struct tree_node *node, u64 ns)
{
	if (tree_node_is_timed(node))
		return node->duration_ns < ns;
	return node->flags & TREE_BOUNDED && node->max_ns < ns;
}

void tree_drop_short(struct tree_pool *pool, struct tree_node *root, u64 ns)
{
	for (struct tree_node *node = root->first, *next; node; node = next) {
		bool drop = !node->call && is_shorter(node, ns);

		next = drop ? tree_skip(node, root) : tree_next(node, root);
		if (drop)
			tree_node_remove(pool, node);
	}
}
