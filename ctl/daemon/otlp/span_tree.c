// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/requests.h"
#include "ctl/daemon/otlp/exporter.h"

struct gathering {
	const struct slow_call *wanted;
	struct span_tree *tree;
	u32 nr_calls;
};

/* A call's word holds its number above its parent's, or 0 outside the tree. */
static u64 number_of(const struct call *call)
{
	return call ? call->word >> 32 : 0;
}

static bool is_wanted(const struct gathering *gathering,
		      const struct call *call)
{
	const struct slow_call *wanted = gathering->wanted;

	return call->start == wanted->start &&
	       call->function == wanted->function &&
	       call->process == wanted->process && call->stack == wanted->stack;
}

static void keep_first(struct span_tree *tree, size_t count)
{
	while (tree->spans.count > count)
		clues_release(&tree->spans.items[--tree->spans.count].values);
}

static void on_enter(void *context, struct call *call,
		     const struct event *event, const struct event_data *args)
{
	struct gathering *gathering = context;

	if (number_of(call->parent) ||
	    (!gathering->nr_calls && is_wanted(gathering, call)))
		call->word =
			map_key(++gathering->nr_calls, number_of(call->parent));
}

static int longest_first(const void *left, const void *right)
{
	const struct span *a = left, *b = right;
	u64 of_a = a->number == 1 ? UINT64_MAX : a->end - a->start;
	u64 of_b = b->number == 1 ? UINT64_MAX : b->end - b->start;

	return cmp_int(of_b, of_a) ?: cmp_int(a->number, b->number);
}

static int by_number(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return cmp_int(a->number, b->number);
}

/* A caller lasts at least as long as its callee and begins first, so it stays. */
static void keep_longest(struct span_tree *tree)
{
	if (tree->spans.count <= MAX_SPANS)
		return;
	vec_sort(&tree->spans, longest_first);
	keep_first(tree, MAX_SPANS);
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct span_tree *tree = ((struct gathering *)context)->tree;
	const struct event_data *list =
		tree->takes_values ? call_captured(call) : NULL;

	if (!call->word || call->outcome == CALL_SPANS_LOSS ||
	    call->flags & CALL_TIMELESS)
		return;
	vec_push(&tree->spans,
		 (struct span){ number_of(call), (u32)call->word, call->start,
				call->end, call->function, call->tid,
				.outcome = call->outcome });
	for_each_captured(value, list)
		clues_offer(&vec_last(&tree->spans)->values, value, 0);
	if (tree->spans.count == 8UL * MAX_SPANS)
		keep_longest(tree);
}

/* A fiber's call may outlast its caller, and so be kept without it. */
static void adopt_orphans(struct span_tree *tree)
{
	vec_for_each(span, &tree->spans) {
		struct span parent = { .number = span->parent };

		if (span->parent &&
		    !bsearch(&parent, tree->spans.items, tree->spans.count,
			     sizeof(parent), by_number))
			span->parent = 1;
	}
}

static void take_identity(void *context, const struct call *call,
			  const struct clues *identity)
{
	struct gathering *gathering = context;

	if (is_wanted(gathering, call))
		clues_merge(&gathering->tree->spans.items->values, identity);
}

/* The slow call itself gets all that identifies its request. */
static int identify_root(struct trace_reader *reader,
			 struct gathering *gathering)
{
	bool *units __free =
		xcalloc(reader->catalog.functions.count, sizeof(bool));

	units[gathering->wanted->function] = true;
	return trace_rewind(reader) ?:
		       requests_read(reader, units, take_identity, gathering);
}

int span_tree_read(struct trace_reader *reader, const struct slow_call *call,
		   struct span_tree *tree)
{
	static const struct calls_ops ops = { .enter = on_enter,
					      .close = on_close };
	struct gathering gathering = { .wanted = call, .tree = tree };
	int err = calls_read(reader, &ops, &gathering);

	keep_longest(tree);
	vec_sort(&tree->spans, by_number);
	tree->is_bare = !tree->spans.count || tree->spans.items[0].number != 1;
	if (tree->is_bare) {
		keep_first(tree, 0);
		vec_push(&tree->spans,
			 (struct span){ 1, 0, call->start, call->end,
					call->function, call->tid,
					.outcome = call->is_bound ?
							   CALL_UNFINISHED :
							   CALL_RETURNED });
		return err;
	}
	tree->nr_left_out = gathering.nr_calls - tree->spans.count;
	adopt_orphans(tree);
	if (!err && tree->takes_values)
		err = identify_root(reader, &gathering);
	return err;
}

void span_tree_release(struct span_tree *tree)
{
	keep_first(tree, 0);
	vec_free(&tree->spans);
}
