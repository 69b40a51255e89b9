// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/frames.h"

#define SMALLEST_PAGE 4096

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

void frame_settle(struct calls *calls, struct frame *frame)
{
	struct call *call = &frame->call;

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
		call->self_ns = call->total_ns = 0;
		call->hidden_ns = call->unsure_ns = 0;
	} else if (frame_is_cut(calls, frame)) {
		call->outcome = CALL_UNFINISHED;
		call->flags |= CALL_TRACING_OFF;
	}
}

static void suspend_top(struct calls *calls, struct thread *thread,
			const struct frame *keep)
{
	struct frame *frame = frame_pop(calls, thread);

	if (calls->ops.suspend)
		calls->ops.suspend(calls->context, &frame->call);
	frame->call.flags |= CALL_SUSPENDED;
	frame->call.parent = NULL;
	frame->call.thread = NULL;
	frame->newer_is_parent = thread->top != keep &&
				 frame->stack_base != frame;
	frame->is_parked = !thread->has_ended &&
			   (!keep || keep->stack_base != frame->stack_base);
	frame->was_whole = !frame_is_cut(calls, frame) &&
			   !calls_lost_since(calls, frame->call.process,
					     frame->call.start);
	frame->unclaimed_ns = 0;

	frame->older = calls->newest;
	frame->newer = NULL;
	*(frame->older ? &frame->older->newer : &calls->oldest) = frame;
	calls->newest = frame;
	calls->nr_suspended++;
}

static void unlink_suspended(struct calls *calls, struct frame *frame)
{
	*(frame->older ? &frame->older->newer : &calls->oldest) = frame->newer;
	*(frame->newer ? &frame->newer->older : &calls->newest) = frame->older;
	if (frame->older)
		frame->older->newer_is_parent = false;
	calls->nr_suspended--;
}

void frames_suspend(struct calls *calls, struct thread *thread,
		    struct frame *keep)
{
	index_thread(calls, thread);
	while (thread->top != keep)
		suspend_top(calls, thread, keep);
}

void frames_close_suspended(struct calls *calls, struct frame *frame,
			    enum call_outcome outcome)
{
	unlink_suspended(calls, frame);
	frame->call.outcome = outcome;
	frame_close(calls, frame, NULL);
}

void frames_reuse(struct calls *calls, const struct event *entry)
{
	struct frame *first =
		map_get(&calls->index, map_key(entry->process, entry->stack));

	for (struct frame *frame = first, *next; frame; frame = next) {
		struct call_thread *owner = frame->call.thread;

		next = frame->next_indexed;
		/* Events hold only part of a stack pointer: too little to end a running call. */
		if (!owner)
			frames_close_suspended(calls, frame, CALL_UNWOUND);
		else if (owner != &calls->current->public)
			((struct thread *)owner)->stack_reused = true;
	}
}

/*
 * Frames on @keep's own stack were most likely unwound, and the time since the
 * last event is the catcher's. Those on another were most likely running.
 */
static void leave_frames(struct calls *calls, struct thread *thread,
			 struct frame *keep)
{
	struct frame *top = thread->top;
	bool switched;

	if (top == keep)
		return;
	switched = !keep || keep->stack_base != top->stack_base;
	frames_suspend(calls, thread, keep);
	if (switched) {
		top->unclaimed_ns = calls->now - thread->public.last;
		thread->public.last = calls->now;
	}
}

/* The thread's innermost frame on the stack that holds @stack, or NULL. */
static struct frame *find_stack(const struct thread *thread, u32 stack)
{
	struct frame *frame = thread->top;

	for (; frame; frame = frame_parent(frame->stack_base)) {
		u32 low = frame->call.stack - STACK_REACH;
		u32 high = frame->stack_base->call.stack + STACK_REACH;

		if (stack - low <= high - low)
			break;
	}
	return frame;
}

void frames_pass_over(struct calls *calls, struct thread *thread, u32 stack)
{
	struct frame *keep = find_stack(thread, stack), *outside;

	/* A signal's or a fiber's stack: its calls nest in the innermost. */
	if (!keep)
		return;
	outside = frame_parent(keep->stack_base);
	while (keep != outside && (s32)(keep->call.stack - stack) < 0)
		keep = frame_parent(keep);
	if (keep == outside || keep->call.stack != stack) {
		leave_frames(calls, thread, keep);
		return;
	}

	if (thread->top != keep)
		frames_suspend(calls, thread, keep);
	while (thread->top != outside && thread->top->call.stack == stack) {
		thread->top->call.outcome = CALL_UNWOUND;
		frame_close(calls, frame_pop(calls, thread), NULL);
	}
}

/* Fibers of one function begin a whole number of pages apart, or far apart. */
static bool is_on_sibling_stack(const struct frame *twin, u32 stack)
{
	u32 distance = min(twin->call.stack - stack, stack - twin->call.stack);

	return twin == twin->stack_base && distance >= SMALLEST_STACK &&
	       (distance > STACK_REACH || !(distance % SMALLEST_PAGE));
}

bool frames_make_way(struct calls *calls, struct thread *thread,
		     const struct event *entry)
{
	struct frame *twin = thread_outermost(thread, entry->function);

	if (twin && is_on_sibling_stack(twin, entry->stack)) {
		leave_frames(calls, thread, frame_parent(twin));
		calls->has_fibers = true;
		return true;
	}
	if (!frame_is_above(thread->top, entry->stack))
		frames_pass_over(calls, thread, entry->stack);
	return false;
}

static bool can_end(const struct calls *calls, const struct frame *frame,
		    const struct event *event)
{
	return frame->call.function == event->function &&
	       (!frame_has_jumped(frame) || frame->is_followed) &&
	       !frame_is_cut(calls, frame);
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

static void resume(struct calls *calls, struct thread *thread,
		   struct frame *frame)
{
	bool was_outermost = frame->outermost == frame;
	struct call *call = &frame->call;
	u64 uncounted_ns = 0;

	unlink_suspended(calls, frame);
	frame_push(calls, thread, frame);
	call->flags = (call->flags & ~CALL_SUSPENDED) | CALL_RESUMED;
	call->self_ns += frame->unclaimed_ns;
	/* If it only seemed recursive, its time was taken off another's total. */
	if (frame->outermost == frame && !(call->flags & CALL_TIMELESS))
		uncounted_ns = call->slice_start -
			       (was_outermost ? call->end : call->start);
	call->total_ns += uncounted_ns;
	waits_resume(frame, uncounted_ns);
	if (calls->ops.resume)
		calls->ops.resume(calls->context, call);
}

static void leave_fibers(struct calls *calls, struct thread *thread)
{
	struct frame *keep = thread->top;

	while (keep && keep->stack_base->starts_fiber)
		keep = frame_parent(keep->stack_base);
	leave_frames(calls, thread, keep);
}

/* Put @frame back on a stack, inside the callers it was suspended with. */
static void resume_with_callers(struct calls *calls, struct thread *thread,
				struct frame *frame)
{
	struct frame *caller = frame;

	while (caller->newer_is_parent)
		caller = caller->newer;
	caller->starts_fiber = calls->has_fibers = true;
	leave_fibers(calls, thread);
	frames_pass_over(calls, thread, caller->call.stack);
	thread_advance(thread, max(thread->public.last, frame->call.end));

	/* The call cannot have run during time that this thread has counted. */
	frame->unclaimed_ns =
		min(frame->unclaimed_ns, thread->public.last - frame->call.end);
	while (caller != frame) {
		struct frame *callee = caller->older;

		resume(calls, thread, caller);
		caller = callee;
	}
	resume(calls, thread, frame);
}

void frames_return_to(struct calls *calls, struct thread *thread,
		      struct frame *frame)
{
	struct thread *owner = (struct thread *)frame->call.thread;

	if (owner == thread) {
		leave_frames(calls, thread, frame);
		return;
	}
	if (owner) {
		thread_abandon_jumps(calls, owner);
		frames_suspend(calls, owner, frame_parent(frame->stack_base));
	}
	resume_with_callers(calls, thread, frame);
}
