// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/fold.h"
#include "ctl/analysis/calls/frames.h"
#include "ctl/trace/merge.h"

#define MAX_DEPTH CALLS_MAX_TAIL_CHAIN

struct open_call {
	const struct event *entry;
	/* Where its calls and trees begin. */
	struct plain_call *calls;
	struct plain_tree *trees;
	u32 counted_before;
	u32 callees_ns;
	u32 self_events;
	u8 outcome;
	u8 flags;
};

struct folder {
	const struct event *first;
	struct open_call *top;
	struct plain_call *call;
	struct plain_tree *tree;
	struct plain_call *first_call;
	/* By function: its total time so far, modulo 2^32. */
	u32 *counted;
};

static inline bool is_plain(const struct event *event)
{
	return !(event->flags & ~EVENT_HAS_DATA);
}

/* Whether it is of the same thread as the event before it, and no earlier. */
static inline bool goes_on(const struct event *event)
{
	return event->tid == event[-1].tid &&
	       event->process == event[-1].process &&
	       event->time >= event[-1].time;
}

static inline void open_call(struct folder *folder, const struct event *entry,
			     u8 flags)
{
	folder->top->self_events++;
	*++folder->top = (struct open_call){
		.entry = entry,
		.calls = folder->call,
		.trees = folder->tree,
		.counted_before = folder->counted[entry->function],
		.self_events = 1,
		.outcome = CALL_RETURNED,
		.flags = flags,
	};
}

/* Returns whether its caller ends with it. */
static inline bool close_call(struct folder *folder, const struct event *exit)
{
	const struct open_call *open = folder->top--;
	const struct event *entry = open->entry;
	u32 *counted = &folder->counted[entry->function];
	u32 ns = exit->time - entry->time;

	*folder->call = (struct plain_call){
		.start = entry->time,
		.ns = ns,
		.self_ns = ns - open->callees_ns,
		.total_ns = ns - (*counted - open->counted_before),
		.function = entry->function,
		.stack = entry->stack,
		.events = exit - entry,
		.self_events = open->self_events,
		.outcome = open->outcome,
		.flags = open->flags,
	};
	*counted = open->counted_before + ns;
	folder->top->callees_ns += ns;
	folder->tree = open->trees;
	*folder->tree++ =
		(struct plain_tree){ entry - folder->first,
				     open->calls - folder->first_call,
				     folder->call++ - folder->first_call };
	return open->flags;
}

static inline bool enters_callee(const struct event *tail)
{
	const struct event *next = tail + 1;

	return !tail->flags && next->kind == EVENT_ENTER && is_plain(next) &&
	       goes_on(next) && next->function == tail->aux &&
	       next->stack == tail->stack;
}

/* Fold the tree of the entry at @event, or what is plain of it. Returns where that ends. */
static inline const struct event *fold_tree(struct folder *folder,
					    struct open_call *open,
					    const struct event *event,
					    const struct event *end)
{
	u64 deadline = event->time + UINT32_MAX;

	folder->top = open;
	open_call(folder, event++, 0);
	for (; folder->top != open && event < end; event++) {
		const struct event *entry = folder->top->entry;

		if (unlikely(!is_plain(event) || !goes_on(event) ||
			     event->time > deadline ||
			     folder->top == open + MAX_DEPTH))
			break;
		if (event->kind == EVENT_ENTER) {
			if (unlikely(!stack_is_just_above(entry->stack,
							  event->stack)))
				break;
			open_call(folder, event, 0);
		} else if (unlikely(event->stack != entry->stack ||
				    event->function != entry->function)) {
			break;
		} else if (likely(event->kind == EVENT_EXIT)) {
			while (close_call(folder, event))
				;
		} else if (event->kind == EVENT_TAIL && event + 1 < end &&
			   enters_callee(event)) {
			folder->top->outcome = CALL_TAIL;
			open_call(folder, ++event, CALL_TAIL_CALLED);
		} else {
			break;
		}
	}
	return event;
}

void fold_batch(struct fold *fold, const struct batch *batch, u32 *counted)
{
	const struct event *event = batch->events, *end = event + batch->count;
	struct open_call open[1 + MAX_DEPTH];
	struct folder folder = { .first = event, .counted = counted };

	open[0] = (struct open_call){};
	vec_reserve(&fold->calls, batch->count / 2 + 1);
	vec_reserve(&fold->trees, batch->count / 2 + 1);
	folder.first_call = folder.call = fold->calls.items;
	folder.tree = fold->trees.items;
	while (event < end) {
		/* The callee of a tail call is not a call of its own. */
		if (event->kind == EVENT_ENTER && is_plain(event) &&
		    (event == batch->events || event[-1].kind != EVENT_TAIL))
			event = fold_tree(&folder, open, event, end);
		else
			event++;
	}
	fold->calls.count = folder.call - fold->calls.items;
	fold->trees.count = folder.tree - fold->trees.items;
}

void fold_release(struct fold *fold)
{
	vec_free(&fold->calls);
	vec_free(&fold->trees);
}

/* Whether the pass would simply push @entry onto the current thread. */
static bool is_plain_place(const struct calls *calls, const struct event *entry)
{
	const struct thread *thread = calls->current;
	const struct frame *top = thread ? thread->top : NULL;

	if (!thread || thread->public.tid != entry->tid ||
	    thread->public.process != entry->process || thread->unbounded ||
	    entry->time < max(calls->now, calls->doubt_before) ||
	    calls->nr_running + MAX_DEPTH > CALLS_MAX_OPEN)
		return false;
	if (!top)
		return !calls->has_fibers;
	return top->epoch == calls->epoch &&
	       frame_is_just_above(top, entry->stack);
}

/* Whether none is of a function that is off, or takes another frame's place. */
static bool are_unknown(struct calls *calls, const struct plain_call *call,
			const struct plain_call *root)
{
	u32 process = calls->current->public.process;

	if (!calls->index.count && !calls->switches.functions.count)
		return true;
	for (; call <= root; call++) {
		if (unlikely(*index_filter_at(calls, call->stack)) &&
		    map_get(&calls->index, map_key(process, call->stack)))
			return false;
		if (switches_off_until(&calls->switches, process,
				       call->function) > call->start)
			return false;
	}
	return true;
}

static void close_plain(struct calls *calls, const struct plain_call *plain)
{
	struct call_thread *thread = &calls->current->public;
	struct call call = {
		.thread = thread,
		.function = plain->function,
		.process = thread->process,
		.tid = thread->tid,
		.outcome = plain->outcome,
		.flags = plain->flags,
		.start = plain->start,
		.slice_start = plain->start,
		.end = plain->start + plain->ns,
		.self_ns = plain->self_ns,
		.total_ns = plain->total_ns,
		.events = plain->events,
		.self_events = plain->self_events,
	};

	calls->ops.close(calls->context, &call, NULL);
}

static void close_tree(struct calls *calls, const struct plain_call *first,
		       const struct plain_call *root)
{
	struct thread *thread = calls->current;
	const struct plain_call *call;

	thread_advance(thread, root->start);
	if (thread->top)
		thread->top->call.self_events++;
	thread->is_untimed = false;
	calls->stack = root->stack;
	thread->public.events += 1 + root->events;
	thread->public.last = calls->now = root->start + root->ns;

	for (call = first; call <= root; call++) {
		struct frame *outermost =
			thread_outermost(thread, call->function);

		if (outermost &&
		    frame_is_on_fiber(calls, outermost, thread->top))
			outermost->counted += call->total_ns;
	}
	for (call = first; call <= root; call++) {
		if (calls->ops.tally)
			call = calls->ops.tally(calls->context, &thread->public,
						call, root + 1);
		if (call <= root)
			close_plain(calls, call);
	}
}

void calls_feed_folded(struct calls *calls, const struct batch *batch,
		       const struct fold *fold)
{
	struct batch rest = *batch;

	vec_for_each(tree, &fold->trees) {
		const struct plain_call *first =
			&fold->calls.items[tree->first_call];
		const struct plain_call *root =
			&fold->calls.items[tree->last_call];
		const struct event *entry = &batch->events[tree->first_event];

		if (entry != rest.events) {
			struct batch before =
				batch_take(&rest, entry - rest.events);

			calls_feed(calls, &before);
		}
		if (is_plain_place(calls, entry) &&
		    are_unknown(calls, first, root)) {
			close_tree(calls, first, root);
			batch_take(&rest, 1 + root->events);
		}
	}
	calls_feed(calls, &rest);
}
