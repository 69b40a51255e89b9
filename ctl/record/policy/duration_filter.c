// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The duration filter runs the same pass that a reader will. It holds each event back
 * until its call is known to be long, and takes back those of a short call.
 * Whatever makes the pass do more than push and pop (an unwind, a fiber switch,
 * a loss) is stored, with the calls around it, so that the reader does the same.
 */
#include "ctl/analysis/calls/frames.h"
#include "ctl/analysis/calls/stats.h"
#include "ctl/record/policy/backlog.h"
#include "ctl/record/policy/duration_filter.h"
#include "ctl/trace/merge.h"

/* The word of a call that has been hidden. */
#define WAS_HIDDEN UINT64_MAX

struct filter_thread {
	struct lane *lane;
	/* The hidden calls since its last held event, and when they ended. */
	struct hidden_calls untold;
	u64 untold_end;
	/* How many events it had before the one being fed. */
	u64 events_before;
	/* Its own or its process's, by function. */
	struct map *summaries;
};

struct duration_filter {
	u64 min_duration_ns;
	u64 period_ns;
	/* When its input began, and when to sum up next. */
	u64 start;
	u64 next_summary;
	struct merger merger;
	struct calls *calls;
	struct backlog backlog;
	/* For the events that belong to no call. */
	struct lane *shared;
	/* By process and thread id or 0: a map from function to figures. */
	struct map summaries;
	u64 nr_threads_seen;

	/* What the event being fed has turned out to be. */
	bool is_irregular;
	bool is_taken;
};

static inline struct held_event *hold(struct duration_filter *filter,
				      struct lane *lane,
				      const struct event *event,
				      const struct event_data *data)
{
	struct held_event *held = backlog_hold(&filter->backlog, lane, event,
					       data ? data->bytes : NULL,
					       data ? data->size : 0);

	held->event.time = filter->calls->now;
	return held;
}

static inline struct held_event *
hold_after_hidden(struct duration_filter *filter, struct filter_thread *thread,
		  const struct event *event, const struct event_data *data)
{
	struct held_event *held = hold(filter, thread->lane, event, data);

	held->hidden = thread->untold;
	held->hidden.since_ns = held->event.time - thread->untold_end;
	thread->untold = (struct hidden_calls){};
	return held;
}

/* The outermost frame of its function without @frame, as on another fiber. */
static struct frame *outermost_before(struct frame *frame)
{
	struct frame *other = frame->next_outermost;

	if (frame->outermost != frame)
		return frame->outermost;
	while (other && other->call.function != frame->call.function)
		other = other->next_outermost;
	return other ?: frame;
}

/* A reader gives it to the latest outermost frame, so an earlier one keeps none. */
static u64 take_recursive_ns(struct call *call)
{
	struct frame *own = frame_of(call)->outermost;
	struct frame *earlier = outermost_before(frame_of(call));
	u64 ns = own->untold_ns ?: earlier->untold_ns;

	own->untold_ns = earlier->untold_ns = 0;
	return ns;
}

/* Store what a reader needs before it ends @call, or with NULL the thread. */
static void tell(struct duration_filter *filter, struct call_thread *owner,
		 struct call *call)
{
	struct filter_thread *thread = owner->user;
	u64 recursive_ns = call ? take_recursive_ns(call) : 0;
	struct event event = {
		.function = call ? call->function : NO_FUNCTION,
		.process = owner->process,
		.tid = owner->tid,
		.cpu = NO_CPU,
		.kind = EVENT_HIDDEN,
	};

	if (recursive_ns || thread->untold.events)
		hold_after_hidden(filter, thread, &event, NULL)
			->hidden.recursive_ns = recursive_ns;
	lane_pin(thread->lane);
}

static void on_enter(void *context, struct call *call,
		     const struct event *event, const struct event_data *args)
{
	struct filter_thread *thread = call->thread->user;
	struct duration_filter *filter = context;

	frame_of(call)->untold_ns = 0;
	call->word = lane_end(thread->lane);
	hold_after_hidden(filter, thread, event, args)->hidden.recursive_ns =
		take_recursive_ns(call);
	filter->is_taken = true;
	if (unlikely(filter->is_irregular))
		lane_pin(thread->lane);
}

/* Whether it was no more than pushed and popped. */
static bool is_regular(const struct call *call)
{
	return call_is_complete(call) || call->outcome >= CALL_ENTRY_ONLY;
}

/* The calls of a chain of tail calls end together, so all go or none. */
static bool can_hide(const struct duration_filter *filter, struct call *call)
{
	const u16 stored = CALL_SUSPENDED | CALL_RESUMED | CALL_WAITED;
	const struct call *first = call;
	struct filter_thread *thread;

	if (call->flags & stored || !is_regular(call) ||
	    frame_of(call)->tail_chain == CALLS_MAX_TAIL_CHAIN)
		return false;
	while (first->flags & CALL_TAIL_CALLED && !(first->flags & stored) &&
	       first->parent)
		first = first->parent;
	thread = call->thread->user;
	return !(first->flags & (stored | CALL_TAIL_CALLED)) &&
	       first->word >= thread->lane->floor &&
	       first->start >= filter->calls->doubt_before &&
	       filter->calls->now - first->start < filter->min_duration_ns;
}

static struct function_stats *summary_of(const struct call *call)
{
	struct filter_thread *thread = call->thread->user;

	return map_get_or_add(thread->summaries, call->function,
			      sizeof(struct function_stats));
}

static void hide(struct duration_filter *filter, struct call *call)
{
	struct filter_thread *thread = call->thread->user;
	const struct hidden_calls *before =
		&lane_at(thread->lane, call->word)->hidden;
	struct frame *frame = frame_of(call);

	outermost_before(frame)->untold_ns += before->recursive_ns;
	frame->outermost->untold_ns += call->total_ns;
	thread->untold = (struct hidden_calls){
		.ns = before->ns + call_duration(call),
		.calls = before->calls + 1,
		.events = before->events + call->events + 1,
	};
	if (call->flags & CALL_TIMELESS)
		thread->untold.ns -= frame->handed_ns;
	if (call->parent)
		thread->untold.doubt = frame_parent(frame)->doubt;
	thread->untold_end = call->end;
	lane_take_back(thread->lane, call->word);
	call->word = WAS_HIDDEN;
	function_stats_add(summary_of(call), call);
	/* A tail call is closed by the next event, which is not its own. */
	if (call->thread->events != thread->events_before)
		filter->is_taken = true;
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct duration_filter *filter = context;

	if (likely(can_hide(filter, call))) {
		hide(filter, call);
		return;
	}
	if (call->thread)
		tell(filter, call->thread, call);
	/* Whatever proved it dead must be stored. */
	if (call->flags & CALL_SUSPENDED || !call_is_complete(call))
		filter->is_irregular = true;
}

static void on_bound(void *context, struct call *call)
{
	if (call->word == WAS_HIDDEN)
		function_stats_add_bound(summary_of(call), call);
}

static void on_ignored(void *context, struct call_thread *owner)
{
	const struct frame *top = ((struct thread *)owner)->top;
	struct filter_thread *thread = owner->user;
	struct duration_filter *filter = context;

	if (filter->is_irregular)
		return;
	thread->untold.events++;
	if (top)
		thread->untold.doubt = top->doubt;
	thread->untold_end = owner->last;
	filter->is_taken = true;
}

static void on_suspend(void *context, struct call *call)
{
	struct duration_filter *filter = context;

	tell(filter, call->thread, call);
	filter->is_irregular = true;
}

static void on_thread_start(void *context, struct call_thread *owner)
{
	struct filter_thread *thread = xcalloc(1, sizeof(*thread));
	struct duration_filter *filter = context;
	u32 tid = filter->nr_threads_seen++ < SUMMARY_MAX_THREADS ? owner->tid :
								    0;

	thread->lane = xcalloc(1, sizeof(*thread->lane));
	thread->summaries = map_get_or_add(&filter->summaries,
					   map_key(owner->process, tid),
					   sizeof(struct map));
	owner->user = thread;
}

static void on_thread_end(void *context, struct call_thread *owner)
{
	struct filter_thread *thread = owner->user;

	tell(context, owner, NULL);
	backlog_close_lane(thread->lane);
	free(thread);
}

static void on_orphan(void *context, struct call_thread *thread,
		      const struct event *event,
		      const struct event_data *result)
{
	struct duration_filter *filter = context;

	filter->is_irregular = true;
}

/* Summaries have no waits, so the calls around one are stored. */
static void on_wait(void *context, struct call_thread *owner,
		    struct call *inside, const struct wait *wait)
{
	struct filter_thread *thread = owner->user;

	lane_pin(thread->lane);
}

static const struct calls_ops filter_ops = {
	.enter = on_enter,
	.close = on_close,
	.bound = on_bound,
	.ignored = on_ignored,
	.suspend = on_suspend,
	.resume = on_suspend,
	.orphan = on_orphan,
	.wait = on_wait,
	.thread_start = on_thread_start,
	.thread_end = on_thread_end,
};

struct duration_filter *duration_filter_new(u64 min_duration_ns, u64 period_ns)
{
	struct duration_filter *filter = xcalloc(1, sizeof(*filter));

	filter->min_duration_ns = min_duration_ns;
	filter->period_ns = period_ns;
	filter->calls = calls_new(&filter_ops, filter);
	filter->shared = xcalloc(1, sizeof(*filter->shared));
	return filter;
}

static void feed(struct duration_filter *filter, const struct batch *one)
{
	const struct event *event = one->events;
	struct filter_thread *thread;
	struct call_thread *owner;

	filter->is_irregular = filter->is_taken = false;
	calls_feed(filter->calls, one);
	if (unlikely(!event_is_from_target(event))) {
		hold(filter, filter->shared, event, event_data(one, event));
		return;
	}

	owner = &filter->calls->current->public;
	thread = owner->user;
	thread->events_before = owner->events;
	if (likely(filter->is_taken))
		return;
	hold_after_hidden(filter, thread, event, event_data(one, event));
	/* Only a tail call that waits for its callee may yet be hidden. */
	if (filter->is_irregular || event->kind != EVENT_TAIL)
		lane_pin(thread->lane);
}

struct summary_target {
	struct duration_filter *filter;
	struct event event;
};

static void hold_summary(void *context, const struct bytes *data)
{
	struct summary_target *target = context;

	backlog_hold(&target->filter->backlog, target->filter->shared,
		     &target->event, data->items, data->count);
}

static void sum_up(struct duration_filter *filter)
{
	struct summary_target target = {
		.filter = filter,
		.event.time = filter->calls->now,
		.event.cpu = NO_CPU,
		.event.kind = EVENT_SUMMARY,
	};

	map_for_each(group, &filter->summaries) {
		target.event.process = group->key >> 32;
		target.event.tid = group->key;
		map_for_each(function, (struct map *)group->value) {
			target.event.function = function->key;
			summary_encode(function->value, hold_summary, &target);
		}
		map_release(group->value, function_stats_free);
	}
	filter->next_summary = filter->calls->now + filter->period_ns;
}

const struct round *duration_filter_put(struct duration_filter *filter,
					const struct round *round)
{
	struct batch merged;
	u64 now;

	merge_round(&filter->merger, round, &merged);
	if (!filter->start) {
		filter->start = merged.count ? merged.events->time :
					       round->watermark;
		filter->next_summary = filter->start + filter->period_ns;
	}
	for (size_t i = 0; i < merged.count; i++)
		feed(filter,
		     &(struct batch){ &merged.events[i], 1, merged.data });
	now = filter->calls->now = max(filter->calls->now, round->watermark);

	if (now >= filter->next_summary)
		sum_up(filter);
	/* An earlier watermark would move the trace's start back. */
	if (now - filter->start < filter->min_duration_ns)
		return backlog_take(&filter->backlog, 0);
	return backlog_take(&filter->backlog, now - filter->min_duration_ns);
}

const struct round *duration_filter_flush(struct duration_filter *filter)
{
	map_for_each(slot, &filter->calls->threads) {
		struct thread *thread = slot->value;

		for (struct frame *frame = thread->top; frame;
		     frame = frame_parent(frame))
			tell(filter, &thread->public, &frame->call);
		tell(filter, &thread->public, NULL);
	}
	sum_up(filter);
	return backlog_take(&filter->backlog, filter->calls->now);
}

void duration_filter_free(struct duration_filter *filter)
{
	if (!filter)
		return;
	calls_finish(filter->calls, 0);
	calls_free(filter->calls);
	map_for_each(group, &filter->summaries)
		map_release(group->value, function_stats_free);
	map_release(&filter->summaries, free);
	backlog_close_lane(filter->shared);
	backlog_release(&filter->backlog);
	merger_release(&filter->merger);
	free(filter);
}
