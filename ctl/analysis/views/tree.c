// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/tree.h"

/*
 * One thread's tree as it is being built. Nodes gather until the pool is over its
 * limit. They are then folded, and if that frees too little, every tree is shown
 * as a section and cut back to its running calls.
 */
struct branch {
	struct tree_section section;
	/* The innermost running call that is shown, or the root. */
	struct tree_node *current;
	/* How many running calls inside it are left out. */
	u32 skipped;
	/* Events may be missing until then, so no call is known to be a caller. */
	u64 doubt_until;
	bool ended;
};

struct tree {
	const struct catalog *catalog;
	struct tree_options options;
	tree_show_t *show;
	void *context;

	struct tree_pool pool;
	/* What running calls took after the last section, and the next limit. */
	size_t base_bytes;
	size_t fold_at_bytes;
	VEC(struct branch *) branches;
	/* The branch without a thread that took the latest stray gap. */
	struct branch *gaps;
};

static bool is_outside(const struct branch *branch)
{
	return branch->current == &branch->section.root;
}

static struct branch *add_branch(struct tree *tree, u32 process, u32 tid)
{
	struct branch *branch = xcalloc(1, sizeof(*branch));

	branch->section.process = process;
	branch->section.tid = tid;
	branch->current = &branch->section.root;
	tree->pool.bytes += sizeof(*branch);
	vec_push(&tree->branches, branch);
	return branch;
}

/* Returns the outermost running call that has nothing to show yet, unlinked. */
static struct tree_node *hold_back_new_calls(struct branch *branch)
{
	struct tree_node *node = branch->current, *held = NULL;

	while (node->parent && node->first == held) {
		held = node;
		node = node->parent;
	}
	if (held)
		tree_node_unlink(held);
	for (; node->parent; node = node->parent)
		node->flags |= TREE_CONTINUES;
	return held;
}

static void keep_only_running(struct tree *tree, struct branch *branch)
{
	struct tree_node *node = branch->current, *running = NULL;

	for (; node; running = node, node = node->parent) {
		while (node->first != running)
			tree_node_remove(&tree->pool, node->first);
		if (node->flags & TREE_CONTINUES)
			node->flags = (node->flags & ~TREE_CONTINUES) |
				      TREE_CONTINUED;
	}
}

static void show_branch(struct tree *tree, struct branch *branch)
{
	struct tree_section *section = &branch->section;
	struct tree_node *held;

	if (tree->options.fold == TREE_FOLD_ALL)
		tree_drop_short(&tree->pool, &section->root,
				tree->options.min_duration_ns);
	held = hold_back_new_calls(branch);
	if (section->root.first) {
		section->name = catalog_thread_name(
			tree->catalog, section->process, section->tid);
		tree->show(tree->context, section);
	}
	if (held)
		tree_node_append(held->parent, held);
	keep_only_running(tree, branch);
}

static void show_branches(struct tree *tree)
{
	size_t kept = 0;

	for (size_t i = 0; i < tree->branches.count; i++) {
		struct branch *branch = tree->branches.items[i];

		show_branch(tree, branch);
		if (branch->ended) {
			tree->pool.bytes -= sizeof(*branch);
			free(branch);
		} else {
			tree->branches.items[kept++] = branch;
		}
	}
	tree->branches.count = kept;
	tree->gaps = NULL;
	tree->base_bytes = tree->pool.bytes;
}

static void fold_branches(struct tree *tree)
{
	vec_for_each(branch, &tree->branches) {
		struct tree_node *root = &(*branch)->section.root;

		if (tree->options.fold == TREE_FOLD_REPEATS)
			tree_fold_repeats(&tree->pool, root);
		else if (tree->options.fold == TREE_FOLD_ALL)
			tree_fold_all(&tree->pool, root);
	}
}

static void make_room(struct tree *tree)
{
	size_t half = tree->options.memory / 2;

	if (likely(tree->pool.bytes < tree->fold_at_bytes))
		return;
	fold_branches(tree);
	if (tree->pool.bytes >= tree->base_bytes + half)
		show_branches(tree);
	tree->fold_at_bytes = tree->pool.bytes + half;
}

static bool is_in_range(const struct tree *tree, u64 start, u64 end)
{
	return end >= tree->options.from && start <= tree->options.to;
}

static bool begins_tree(const struct tree *tree, u32 function)
{
	return !tree->options.only &&
	       (!tree->options.roots || tree->options.roots[function]);
}

static bool is_only_call(const struct tree *tree, const struct call *call)
{
	const struct call *only = tree->options.only;

	return only && call->start == only->start &&
	       call->function == only->function &&
	       call->process == only->process && call->stack == only->stack;
}

/* Whether something in @function, or NO_FUNCTION, would be left out here. */
static bool is_hidden(const struct tree *tree, const struct branch *branch,
		      u32 function)
{
	const struct tree_options *options = &tree->options;

	return branch->skipped ||
	       branch->current->depth >= options->max_depth ||
	       (options->excluded && function != NO_FUNCTION &&
		options->excluded[function]);
}

/* The running calls may have ended unseen: go on outside them. */
static void cut_off(struct tree *tree, struct branch *branch, u64 time)
{
	if (likely(!branch->doubt_until))
		return;
	if (time > branch->doubt_until)
		branch->doubt_until = 0;
	branch->skipped = 0;
	while (!is_outside(branch)) {
		struct tree_node *node = branch->current;

		branch->current = node->parent;
		node->outcome = CALL_SPANS_LOSS;
		tree_node_unbind(node);
		if (time < tree->options.from &&
		    !(node->flags & TREE_CONTINUED))
			tree_node_remove(&tree->pool, node);
	}
}

static struct tree_node *push_call(struct tree *tree, struct call *call)
{
	struct branch *branch = call->thread->user;
	struct tree_node *node;

	if (!branch)
		return NULL;
	cut_off(tree, branch, call->slice_start);
	if (is_hidden(tree, branch, call->function) ||
	    call->slice_start > tree->options.to) {
		branch->skipped++;
		return NULL;
	}
	if (is_outside(branch) && !begins_tree(tree, call->function) &&
	    !is_only_call(tree, call))
		return NULL;

	make_room(tree);
	node = tree_node_add(&tree->pool, branch->current, TREE_CALL,
			     call->slice_start);
	node->function = call->function;
	node->flags = call->flags & CALL_TAIL_CALLED ? TREE_TAIL_CALLED : 0;
	node->call = call;
	call->user = node;
	branch->current = node;
	return node;
}

static void on_enter(void *context, struct call *call,
		     const struct event *event, const struct event_data *args)
{
	struct tree *tree = context;
	struct tree_node *node = push_call(tree, call);

	if (!node)
		return;
	tree_node_keep(&tree->pool, &node->data, args);
	tree_node_keep(&tree->pool, &node->captured, call_captured(call));
}

static void on_resume(void *context, struct call *call)
{
	struct tree_node *node;

	if (call->user)
		tree_node_unbind(call->user);
	node = push_call(context, call);
	if (node)
		node->flags |= TREE_RESUMED;
}

static bool has_calls_or_gaps(const struct tree_node *node)
{
	for (node = node->first; node; node = node->next)
		if (node->kind != TREE_CUSTOM && node->kind != TREE_TYPED &&
		    node->kind != TREE_PAYLOAD && node->kind != TREE_WAIT &&
		    !(node->flags & TREE_TIMELESS))
			return true;
	return false;
}

static bool is_too_short(const struct tree *tree, const struct call *call)
{
	return call_duration(call) < tree->options.min_duration_ns &&
	       tree->options.fold != TREE_FOLD_ALL &&
	       call->outcome != CALL_SPANS_LOSS &&
	       !has_calls_or_gaps(call->user);
}

static void drop_if_unwanted(struct tree *tree, struct call *call)
{
	struct tree_node *node = call->user;
	bool has_end = call->outcome < CALL_COUNTED ||
		       call->flags & CALL_BOUNDED;

	if (!(node->flags & TREE_CONTINUED) &&
	    (call->end < tree->options.from ||
	     (has_end && is_too_short(tree, call))))
		tree_node_remove(&tree->pool, node);
}

/* Take @call off its thread. Afterwards call->user is its node, if it stays. */
static void pop_call(struct tree *tree, struct call *call)
{
	struct branch *branch = call->thread->user;
	struct tree_node *node = call->user;

	if (!node) {
		if (branch && branch->skipped)
			branch->skipped--;
		return;
	}
	branch->current = node->parent;
	if (!(call->flags & CALL_BOUNDED))
		drop_if_unwanted(tree, call);
}

static void on_suspend(void *context, struct call *call)
{
	struct tree_node *node = call->user;

	if (node)
		node->flags |= TREE_SUSPENDED;
	pop_call(context, call);
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct tree *tree = context;
	struct tree_node *node;

	if (!(call->flags & CALL_SUSPENDED))
		pop_call(tree, call);
	node = call->user;
	if (!node)
		return;

	node->outcome = call->outcome;
	node->flags &= ~TREE_SUSPENDED;
	if (call->flags & CALL_TRACING_OFF)
		node->flags |= TREE_TRACING_OFF;
	if (call->flags & CALL_TIMELESS)
		node->flags |= TREE_TIMELESS;
	if (tree_node_is_timed(node)) {
		node->duration_ns = node->max_ns = call_duration(call);
		node->self_ns = call->self_ns;
		node->unsure_ns = call->unsure_ns;
	}
	tree_node_keep(&tree->pool, &node->result, result);
	tree_node_keep(&tree->pool, &node->captured, call_captured(call));
	if (!(call->flags & CALL_BOUNDED))
		tree_node_unbind(node);
}

static void on_bound(void *context, struct call *call)
{
	struct tree_node *node = call->user;

	if (!node)
		return;
	if (call->flags & CALL_BOUNDED) {
		node->flags |= TREE_BOUNDED;
		node->max_ns = call_duration(call);
	}
	drop_if_unwanted(context, call);
	if (call->user)
		tree_node_unbind(node);
}

/* Returns a leaf for @event, or NULL if it is left out. */
static struct tree_node *add_event(struct tree *tree, struct branch *branch,
				   enum tree_kind kind,
				   const struct event *event, u32 function)
{
	if (is_hidden(tree, branch, function) ||
	    !is_in_range(tree, event->time, event->time))
		return NULL;
	make_room(tree);
	return tree_node_add(&tree->pool, branch->current, kind, event->time);
}

static void on_orphan(void *context, struct call_thread *thread,
		      const struct event *event,
		      const struct event_data *result)
{
	struct branch *branch = thread->user;
	struct tree *tree = context;
	struct tree_node *node;

	if (!branch)
		return;
	cut_off(tree, branch, event->time);
	if (is_outside(branch) && !begins_tree(tree, event->function))
		return;
	node = add_event(tree, branch, TREE_RETURN, event, event->function);
	if (!node)
		return;
	node->function = event->function;
	tree_node_keep(&tree->pool, &node->result, result);
}

static enum tree_kind kind_of_custom(const struct event *event)
{
	if (event->kind == EVENT_PAYLOAD)
		return TREE_PAYLOAD;
	return event->kind == EVENT_TYPED ? TREE_TYPED : TREE_CUSTOM;
}

static void on_custom(void *context, struct call_thread *thread,
		      struct call *inside, const struct event *event,
		      const struct event_data *data)
{
	struct branch *branch = thread->user;
	struct tree *tree = context;
	struct tree_node *node;

	if (!branch || tree->options.only)
		return;
	cut_off(tree, branch, event->time);
	if (is_outside(branch) && tree->options.roots)
		return;
	node = add_event(tree, branch, kind_of_custom(event), event,
			 NO_FUNCTION);
	if (!node)
		return;
	node->flags = event->flags & EVENT_TRUNCATED ? TREE_TRUNCATED : 0;
	tree_node_keep(&tree->pool, &node->data, data);
}

static bool shows_wait(const struct tree_options *options, bool in_call,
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

/* Nobody knows which counted call a wait was in, so it goes before them. */
static void lift_out_of_counted(struct tree_node *wait)
{
	struct tree_node *counted = NULL;

	for (struct tree_node *node = wait->parent;
	     node->call && node->call->flags & CALL_TIMELESS;
	     node = node->parent)
		counted = node;
	if (!counted)
		return;
	wait->depth = counted->depth;
	tree_node_unlink(wait);
	tree_node_unlink(counted);
	tree_node_append(counted->parent, wait);
	tree_node_append(counted->parent, counted);
}

static void on_wait(void *context, struct call_thread *thread,
		    struct call *inside, const struct wait *wait)
{
	struct {
		u64 size;
		struct wait_cause cause;
	} data = { sizeof(data.cause), wait->cause };
	struct branch *branch = thread->user;
	struct tree *tree = context;
	struct tree_node *node;

	if (!branch || is_hidden(tree, branch, NO_FUNCTION))
		return;
	make_room(tree);
	if (!shows_wait(&tree->options, !is_outside(branch), wait))
		return;
	node = tree_node_add(&tree->pool, branch->current, TREE_WAIT,
			     wait->start);
	lift_out_of_counted(node);
	node->outcome = wait->cause.state;
	node->function = wait->cause.reason;
	node->flags = wait->is_unfinished ? TREE_STILL_WAITING : 0;
	node->duration_ns = node->max_ns = wait->end - wait->start;
	tree_node_keep(&tree->pool, &node->data, (void *)&data);
}

static void add_gap(struct tree *tree, struct branch *branch,
		    const struct event *event, const struct gap *gap)
{
	u64 start = gap_start(gap, event->time);
	struct tree_node *node =
		tree_node_add(&tree->pool, branch->current, TREE_GAP, start);

	node->outcome = gap->cause <= GAP_CLOCK ? gap->cause : GAP_DAMAGE;
	node->duration_ns = node->max_ns = gap->end - start;
	node->lost = gap->lost;
}

static bool takes_process(const struct tree *tree, u32 process)
{
	return !tree->options.scope ||
	       scope_has_process(tree->options.scope, process);
}

/* Nobody knows whose events are missing, so every thread shows the gap. */
static void show_gap(struct tree *tree, const struct event *event,
		     const struct gap *gap)
{
	bool all = event->flags & EVENT_ALL_PROCESSES, shown = false;
	u32 process = all ? UINT32_MAX : event->process;

	if (tree->options.only || !is_in_range(tree, event->time, gap->end) ||
	    (!all && !takes_process(tree, process)))
		return;
	make_room(tree);
	vec_for_each(slot, &tree->branches) {
		struct branch *branch = *slot;

		if (branch->ended || !branch->section.root.first ||
		    (!all && branch->section.process != process))
			continue;
		add_gap(tree, branch, event, gap);
		shown = true;
	}
	if (shown)
		return;
	if (!tree->gaps || tree->gaps->section.process != process) {
		tree->gaps = add_branch(tree, process, 0);
		tree->gaps->ended = true;
	}
	add_gap(tree, tree->gaps, event, gap);
}

static void on_gap(void *context, const struct event *event,
		   const struct gap *gap)
{
	struct tree *tree = context;

	if (gap->cause == GAP_SHED)
		return;
	coverage_add_gap(tree->options.coverage, event, gap);
	show_gap(tree, event, gap);
	if (gap->cause == GAP_LATE || gap->cause == GAP_CLOCK)
		return;
	vec_for_each(slot, &tree->branches) {
		struct branch *branch = *slot;

		if (!(event->flags & EVENT_ALL_PROCESSES) &&
		    branch->section.process != event->process)
			continue;
		branch->doubt_until = max(branch->doubt_until, gap->end);
		cut_off(tree, branch, event->time);
	}
}

static void on_other(void *context, const struct event *event,
		     const struct event_data *data)
{
	struct tree *tree = context;

	coverage_add_event(tree->options.coverage, event);
	if (tree->options.silent)
		silent_add_event(tree->options.silent, event, data);
}

static void on_thread_start(void *context, struct call_thread *thread)
{
	struct tree *tree = context;

	if (tree->options.silent)
		silent_add_caller(tree->options.silent, thread->process,
				  thread->tid);
	if (tree->options.scope &&
	    !scope_has_thread(tree->options.scope, thread->process,
			      thread->tid))
		return;
	make_room(tree);
	thread->user = add_branch(tree, thread->process, thread->tid);
}

static void on_thread_end(void *context, struct call_thread *thread)
{
	struct branch *branch = thread->user;

	if (branch)
		branch->ended = true;
}

int tree_read(struct trace_reader *reader, const struct tree_options *options,
	      tree_show_t *show, void *context)
{
	static const struct calls_ops ops = {
		.enter = on_enter,
		.close = on_close,
		.bound = on_bound,
		.suspend = on_suspend,
		.resume = on_resume,
		.orphan = on_orphan,
		.custom = on_custom,
		.gap = on_gap,
		.wait = on_wait,
		.other = on_other,
		.thread_start = on_thread_start,
		.thread_end = on_thread_end,
	};
	struct tree tree = {
		.catalog = &reader->catalog,
		.options = *options,
		.show = show,
		.context = context,
	};
	struct coverage unwanted __cleanup(coverage_release) = {};
	int err;

	tree.options.coverage = options->coverage ?: &unwanted;
	tree.options.coverage->to = min(options->to, TIME_MAX);
	coverage_start(tree.options.coverage, tree.catalog,
		       max(options->from, tree.catalog->start_ns));
	tree.options.max_depth = options->max_depth ?: UINT32_MAX;
	tree.options.to = options->to ?: UINT64_MAX;
	tree.options.memory = options->memory ?: TREE_MEMORY;
	err = calls_read(reader, &ops, &tree);
	coverage_measure(tree.options.coverage, reader->watermark);
	fold_branches(&tree);
	show_branches(&tree);
	vec_free(&tree.branches);
	return err;
}
