// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/frames.h"

static u64 index_key(const struct frame *frame)
{
	return map_key(frame->call.process, frame->call.stack);
}

static void index_add(struct calls *calls, struct frame *frame)
{
	frame->next_indexed = map_get(&calls->index, index_key(frame));
	frame->indexed = true;
	++*index_filter_at(calls, frame->call.stack);
	map_put(&calls->index, index_key(frame), frame);
}

static void index_remove(struct calls *calls, struct frame *frame)
{
	struct map_slot *slot = map_find(&calls->index, index_key(frame));
	struct frame *other = slot->value;

	if (other != frame) {
		while (other->next_indexed != frame)
			other = other->next_indexed;
		other->next_indexed = frame->next_indexed;
	} else if (frame->next_indexed) {
		slot->value = frame->next_indexed;
	} else {
		map_remove(&calls->index, slot->key);
	}
	frame->indexed = false;
	--*index_filter_at(calls, frame->call.stack);
}

static void index_thread(struct calls *calls, struct thread *thread)
{
	for (struct frame *frame = thread->top; frame && !frame->indexed;
	     frame = frame_parent(frame))
		index_add(calls, frame);
}

void frames_index_running(struct calls *calls)
{
	vec_for_each(thread, &calls->unindexed) {
		index_thread(calls, *thread);
		(*thread)->unindexed = false;
	}
	calls->unindexed.count = 0;
	/* Only a thread switch lists a thread, and the current one needs none. */
	if (calls->current) {
		calls->current->unindexed = true;
		vec_push(&calls->unindexed, calls->current);
	}
}

bool calls_lost_since(const struct calls *calls, u32 process, u64 time)
{
	return time < calls->loss_before ||
	       (process < calls->process_loss_before.capacity &&
		time < calls->process_loss_before.items[process]);
}

static void forget_times(struct call *call)
{
	call->self_ns = call->total_ns = call->hidden_ns = call->unsure_ns = 0;
}

void frame_settle(struct calls *calls, struct frame *frame)
{
	struct call *call = &frame->call;
	bool lacks_end = call->outcome == CALL_UNWOUND ||
			 call->outcome == CALL_UNFINISHED;

	if (frame->indexed)
		index_remove(calls, frame);
	if (call->outcome == CALL_ENTRY_ONLY)
		return;

	call->hidden_ns = min(call->hidden_ns, call->self_ns);
	call->self_ns -= call->hidden_ns;
	call->unsure_ns = min(frame->doubt.ns, call->self_ns);
	call->self_ns -= call->unsure_ns;
	/* What was lost after its unwinding does not concern it. */
	if (call->flags & CALL_SUSPENDED && frame->was_whole &&
	    !frame_may_resume(calls, frame))
		return;
	if (calls_lost_since(calls, call->process, call->start)) {
		call->outcome = CALL_SPANS_LOSS;
		forget_times(call);
	} else if (frame_is_cut(calls, frame) ||
		   (lacks_end && frame_may_end_unseen(calls, frame))) {
		call->outcome = CALL_UNFINISHED;
		call->flags |= CALL_TRACING_OFF;
		/* It may have ended long before, unseen, on another thread. */
		if (calls->has_fibers) {
			call->flags |= CALL_TIMELESS;
			forget_times(call);
		}
	}
}

static void suspend_top(struct calls *calls, struct thread *thread,
			const struct frame *keep, bool is_parked)
{
	struct frame *frame = frame_pop(calls, thread);

	if (calls->ops.suspend)
		calls->ops.suspend(calls->context, &frame->call);
	frame->call.flags |= CALL_SUSPENDED;
	frame->call.parent = NULL;
	frame->call.thread = NULL;
	frame->newer_is_parent = thread->top != keep &&
				 frame->stack_base != frame;
	frame->is_parked = is_parked;
	/* An untimed event may be later than it seems, and come after a loss. */
	frame->was_whole = frame_is_whole(calls, frame) &&
			   (thread->has_ended || !calls->current->is_untimed);
	frame->unclaimed_ns = 0;

	frame->older = calls->newest;
	frame->newer = NULL;
	*(frame->older ? &frame->older->newer : &calls->oldest) = frame;
	calls->newest = frame;
	calls->nr_suspended++;
}

void frame_unlink_suspended(struct calls *calls, struct frame *frame)
{
	*(frame->older ? &frame->older->newer : &calls->oldest) = frame->newer;
	*(frame->newer ? &frame->newer->older : &calls->newest) = frame->older;
	if (frame->older)
		frame->older->newer_is_parent = false;
	fiber_unpark(calls, frame);
	calls->nr_suspended--;
}

/* Whether the thread has gone to another stack than the one that begins at @frame. */
static bool begins_parked(const struct calls *calls,
			  const struct thread *thread,
			  const struct frame *frame)
{
	if (thread->has_ended)
		return frame->call.parent || frame->starts_fiber;
	return thread != calls->current ||
	       !frame_is_just_below(frame, calls->stack);
}

/* Of the frames from @frame out to @keep, the first whose caller is not near it. */
static const struct frame *base_of(const struct frame *frame,
				   const struct frame *keep)
{
	while (frame_parent(frame) != keep &&
	       stacks_are_near(frame->call.stack, frame->call.parent->stack))
		frame = frame_parent(frame);
	return frame;
}

void frames_suspend(struct calls *calls, struct thread *thread,
		    struct frame *keep)
{
	index_thread(calls, thread);
	while (thread->top != keep) {
		const struct frame *base = base_of(thread->top, keep);
		const struct frame *outside = frame_parent(base);
		bool is_parked = begins_parked(calls, thread, base);

		if (is_parked)
			fiber_park(calls, thread->top);
		while (thread->top != outside)
			suspend_top(calls, thread, keep, is_parked);
	}
}

void frames_close_suspended(struct calls *calls, struct frame *frame,
			    enum call_outcome outcome)
{
	frame_unlink_suspended(calls, frame);
	frame->call.outcome = outcome;
	frame_close(calls, frame, NULL);
}

/*
 * Frames on @keep's own stack were most likely unwound, and the time since the
 * last event is the catcher's. Those on another were most likely running.
 */
void frames_leave(struct calls *calls, struct thread *thread,
		  struct frame *keep)
{
	struct frame *top = thread->top;
	bool switched;

	if (top == keep)
		return;
	switched = !keep || keep->stack_base != top->stack_base;
	if (!switched)
		thread_doubt_catcher(calls, thread, keep);
	frames_suspend(calls, thread, keep);
	if (switched) {
		top->unclaimed_ns = calls->now - thread->public.last;
		thread->public.last = calls->now;
	}
}

/* The thread's innermost frame on the stack that holds @stack, or NULL. */
static struct frame *find_stack(const struct thread *thread, u32 stack,
				u32 reach)
{
	struct frame *frame = thread->top;

	for (; frame; frame = frame_parent(frame->stack_base)) {
		u32 low = frame->call.stack - reach;
		u32 high = frame->stack_base->call.stack + reach;

		if (stack - low <= high - low)
			break;
	}
	return frame;
}

void frames_pass_over(struct calls *calls, struct thread *thread, u32 stack)
{
	struct frame *keep = find_stack(thread, stack, SMALLEST_STACK);
	struct frame *outside, *catcher;

	if (!keep)
		keep = find_stack(thread, stack, STACK_REACH);
	/* A signal's or a fiber's stack: its calls nest in the innermost. */
	if (!keep)
		return;
	outside = frame_parent(keep->stack_base);
	while (keep != outside && (s32)(keep->call.stack - stack) < 0)
		keep = frame_parent(keep);
	if (keep == outside || keep->call.stack != stack) {
		frames_leave(calls, thread, keep);
		return;
	}

	catcher = keep;
	while (catcher != outside && catcher->call.stack == stack)
		catcher = frame_parent(catcher);
	thread_doubt_catcher(calls, thread, catcher);
	if (thread->top != keep)
		frames_suspend(calls, thread, keep);
	while (thread->top != catcher) {
		thread->top->call.outcome = CALL_UNWOUND;
		frame_close(calls, frame_pop(calls, thread), NULL);
	}
}

static bool can_end(const struct calls *calls, const struct frame *frame,
		    const struct event *event)
{
	return frame->call.function == event->function &&
	       frame_awaits_exit(frame) && !frame_is_cut(calls, frame);
}

struct frame *frames_find(struct calls *calls, struct thread *thread,
			  const struct event *event)
{
	struct frame *frame, *found = NULL;

	frames_index_running(calls);
	frame = map_get(&calls->index, map_key(event->process, event->stack));
	for (; frame; frame = frame->next_indexed) {
		if (!can_end(calls, frame, event))
			continue;
		if (thread && frame->call.thread == &thread->public)
			return frame;
		if (!found || frame->call.tid == event->tid)
			found = frame;
	}
	return found;
}
