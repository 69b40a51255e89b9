// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Threads that change stacks. No event marks a switch: it shows in the stack pointer
 * of the next, which is an exit of a suspended frame, an entry just below one, or
 * the first entry on a new stack.
 *
 * Until a trace has shown a fiber, a call that begins far below the innermost is
 * taken for a callee of a large frame. Afterwards it still nests there, but counts
 * as a stack of its own, which can be suspended and moved alone.
 */
#include "ctl/analysis/calls/frames.h"

#define SMALLEST_PAGE 4096U
/* Past this many threads, they are not searched for a fiber that has moved. */
#define MAX_SCHEDULERS 256

static u64 page_key(u32 process, u32 stack)
{
	return map_key(process, (stack & -SMALLEST_PAGE) |
					(stack & STACK_ALIGNMENT_MASK));
}

static u64 parked_key(const struct frame *frame)
{
	return page_key(frame->call.process, frame->call.stack);
}

void fiber_park(struct calls *calls, struct frame *frame)
{
	map_put(&calls->parked, parked_key(frame), frame);
}

void fiber_unpark(struct calls *calls, struct frame *frame)
{
	if (frame->is_parked &&
	    map_get(&calls->parked, parked_key(frame)) == frame)
		map_remove(&calls->parked, parked_key(frame));
}

static void resume(struct calls *calls, struct thread *thread,
		   struct frame *frame)
{
	bool was_outermost = frame->outermost == frame;
	struct call *call = &frame->call;
	u64 uncounted_ns = 0;

	frame_unlink_suspended(calls, frame);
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
	frames_leave(calls, thread, keep);
}

static struct frame *outermost_caller(struct frame *frame)
{
	while (frame->newer_is_parent)
		frame = frame->newer;
	return frame;
}

/* Put @frame back on a stack, inside the callers it was suspended with. */
static void resume_with_callers(struct calls *calls, struct thread *thread,
				struct frame *frame)
{
	struct frame *caller = outermost_caller(frame);

	while (caller != frame) {
		struct frame *callee = caller->older;

		resume(calls, thread, caller);
		caller = callee;
	}
	resume(calls, thread, frame);
}

/* Its fiber has gone on in a caller. */
static void unwind_callees(struct calls *calls, struct frame *frame)
{
	while ((frame = frame->older) && frame->newer_is_parent) {
		fiber_unpark(calls, frame);
		frame->is_parked = false;
		frame->was_whole = frame_is_whole(calls, frame) &&
				   !calls->current->is_untimed;
	}
}

static void switch_to(struct calls *calls, struct thread *thread,
		      struct frame *frame)
{
	struct frame *base = outermost_caller(frame);

	unwind_callees(calls, frame);
	/* After a loss, which may precede an untimed event, it proves nothing. */
	if (frame_is_whole(calls, frame) &&
	    (calls->has_fibers || !calls->current->is_untimed))
		base->starts_fiber = calls->has_fibers = true;
	leave_fibers(calls, thread);
	frames_pass_over(calls, thread, base->call.stack);
	thread_advance(thread, max(thread->public.last, frame->call.end));

	/* The call cannot have run during time that this thread has counted. */
	frame->unclaimed_ns =
		min(frame->unclaimed_ns, thread->public.last - frame->call.end);
	resume_with_callers(calls, thread, frame);
}

/* The stack that begins at @base goes on elsewhere. Its @owner may be on another. */
static void take_stack(struct calls *calls, struct thread *owner,
		       struct frame *base)
{
	struct frame *top;

	thread_abandon_jumps(calls, owner);
	top = owner->top->stack_base == base ? NULL : owner->top;
	frames_suspend(calls, owner, frame_parent(base));
	if (top)
		resume_with_callers(calls, owner, top);
}

void frames_reuse(struct calls *calls, const struct event *entry)
{
	u64 key = map_key(entry->process, entry->stack);

	for (struct frame *frame = map_get(&calls->index, key), *next; frame;
	     frame = next) {
		struct thread *owner = (struct thread *)frame->call.thread;

		next = frame->next_indexed;
		if (!owner) {
			frames_close_suspended(calls, frame, CALL_UNWOUND);
		} else if (owner == calls->current ||
			   !frame_awaits_exit(frame)) {
			continue;
		} else if (calls->has_fibers) {
			take_stack(calls, owner, frame->stack_base);
			next = map_get(&calls->index, key);
		} else {
			/* Older traces hold half a stack pointer: too little to end a running call. */
			owner->stack_reused = true;
		}
	}
}

void frames_return_to(struct calls *calls, struct thread *thread,
		      struct frame *frame)
{
	struct thread *owner = (struct thread *)frame->call.thread;

	if (owner == thread) {
		frames_leave(calls, thread, frame);
		return;
	}
	if (owner)
		take_stack(calls, owner, frame->stack_base);
	switch_to(calls, thread, frame);
}

/* The thread's innermost frame that a call at @stack may be right inside. */
static struct frame *caller_in(const struct thread *thread, u32 stack)
{
	for (struct frame *top = thread->top; top;
	     top = frame_parent(top->stack_base)) {
		const struct frame *outside = frame_parent(top->stack_base);
		u32 low = top->call.stack - SMALLEST_STACK;

		if (stack - low >= top->stack_base->call.stack - low)
			continue;
		for (struct frame *frame = top; frame != outside;
		     frame = frame_parent(frame))
			if (frame_is_just_above(frame, stack))
				return frame;
	}
	return NULL;
}

static bool can_call(const struct calls *calls, const struct frame *frame,
		     u32 stack)
{
	return frame_is_just_above(frame, stack) && frame_awaits_exit(frame) &&
	       frame_is_whole(calls, frame);
}

/* From a page below @entry, as the fiber may have unwound its innermost calls. */
static struct frame *find_parked_caller(const struct calls *calls,
					const struct event *entry)
{
	for (int page = -1; page <= (int)(SMALLEST_STACK / SMALLEST_PAGE);
	     page++) {
		u64 key = page_key(entry->process,
				   entry->stack + page * SMALLEST_PAGE);
		struct frame *frame = map_get(&calls->parked, key);

		for (; frame;
		     frame = frame->newer_is_parent ? frame->newer : NULL)
			if (can_call(calls, frame, entry->stack))
				return frame;
	}
	return NULL;
}

/* A fiber may have yielded, and moved, since its thread's last event. */
static struct frame *find_running_caller(const struct calls *calls,
					 const struct event *entry)
{
	if (calls->threads.count > MAX_SCHEDULERS)
		return NULL;
	map_for_each(slot, &calls->threads) {
		const struct thread *other = slot->value;
		struct frame *frame = NULL;

		if (other->public.process == entry->process)
			frame = caller_in(other, entry->stack);
		for (; frame && frame_is_just_above(frame, entry->stack);
		     frame = frame_parent(frame))
			if (can_call(calls, frame, entry->stack))
				return frame;
	}
	return NULL;
}

/* Fibers of one kind begin a whole number of pages apart, or far apart. */
static bool is_on_sibling_stack(const struct frame *base,
				const struct frame *top, u32 stack)
{
	u32 distance = min(base->call.stack - stack, stack - base->call.stack);

	if (base != base->stack_base || distance < SMALLEST_STACK)
		return false;
	return distance > STACK_REACH ||
	       (!(distance % SMALLEST_PAGE) &&
		stacks_are_near(base->call.stack, top->call.stack));
}

/* Returns whether @entry begins a fiber like one that the thread was on. */
static bool leave_sibling(struct calls *calls, struct thread *thread,
			  const struct event *entry)
{
	struct frame *base = thread_outermost(thread, entry->function);

	if (!base && calls->has_fibers &&
	    frame_is_above(thread->top, entry->stack))
		base = thread->top->stack_base;
	if (!base || !is_on_sibling_stack(base, thread->top, entry->stack))
		return false;
	frames_leave(calls, thread, frame_parent(base));
	calls->has_fibers = true;
	return true;
}

/* Returns whether @entry is on a stack that has open calls, and if so goes there. */
static bool go_to_caller(struct calls *calls, struct thread *thread,
			 const struct event *entry)
{
	struct frame *caller;

	if (caller_in(thread, entry->stack)) {
		frames_pass_over(calls, thread, entry->stack);
		return true;
	}
	caller = find_parked_caller(calls, entry) ?:
			 find_running_caller(calls, entry);
	if (!caller)
		return false;
	frames_index_running(calls);
	frames_return_to(calls, thread, caller);
	return true;
}

bool frames_make_way(struct calls *calls, struct thread *thread,
		     const struct event *entry)
{
	if ((calls->has_fibers && go_to_caller(calls, thread, entry)) ||
	    !thread->top)
		return false;
	if (leave_sibling(calls, thread, entry))
		return true;
	if (!frame_is_above(thread->top, entry->stack))
		frames_pass_over(calls, thread, entry->stack);
	return false;
}
