// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The sieve runs the same pass that a reader will. It holds each event back
 * until its call is known to be long, and takes back those of a short call.
 * Whatever makes the pass do more than push and pop (an unwind, a fiber switch,
 * a loss) is stored, with the calls around it, so that the reader does the same.
 */
#include "ctl/analysis/frames.h"
#include "ctl/analysis/summary.h"
#include "ctl/record/policy/backlog.h"
#include "ctl/record/policy/duration_filter.h"
#include "ctl/trace/merge.h"

struct sieve_thread {
	struct lane *lane;
	/* The hidden calls since its last held event, and when they ended. */
	struct hidden_calls untold;
	u64 untold_end;
	/* How many events it had before the one being fed. */
	u64 events_before;
	/* Its own or its process's, by function. */
	struct map *summaries;
};

struct sieve {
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

static inline struct held_event *hold(struct sieve *sieve, struct lane *lane,
				      const struct event *event,
				      const struct event_data *data)
{
	struct held_event *held = backlog_hold(&sieve->backlog, lane, event,
					       data ? data->bytes : NULL,
					       data ? data->size : 0);

	held->event.time = sieve->calls->now;
	return held;
}

static inline struct held_event *
hold_after_hidden(struct sieve *sieve, struct sieve_thread *thread,
		  const struct event *event, const struct event_data *data)
{
	struct held_event *held = hold(sieve, thread->lane, event, data);

	held->hidden = thread->untold;
	held->hidden.since_ns = held->event.time - thread->untold_end;
	thread->untold = (struct hidden_calls){};
	return held;
}

static u64 take_recursive_ns(struct call *call)
{
	struct frame *outermost = frame_of(call)->outermost;
	u64 ns = outermost->untold_ns;

	outermost->untold_ns = 0;
	return ns;
}

/* Store what a reader needs before it ends @call, or with NULL the thread. */
static void tell(struct sieve *sieve, struct call_thread *owner,
		 struct call *call)
{
	struct sieve_thread *thread = owner->user;
	u64 recursive_ns = call ? take_recursive_ns(call) : 0;
	struct event event = {
		.function = call ? call->function : NO_FUNCTION,
		.process = owner->process,
		.tid = owner->tid,
		.cpu = NO_CPU,
		.kind = EVENT_HIDDEN,
	};

	if (recursive_ns || thread->untold.events)
		hold_after_hidden(sieve, thread, &event, NULL)
			->hidden.recursive_ns = recursive_ns;
	lane_pin(thread->lane);
}

static void on_enter(void *context, struct call *call,
		     const struct event *event, const struct event_data *args)
{
	struct sieve_thread *thread = call->thread->user;
	struct sieve *sieve = context;

	frame_of(call)->untold_ns = 0;
	/* This very event ends the calls that led to it by tail calls. */
	if (unlikely(event->flags & EVENT_ENTRY_ONLY))
		for (struct call *link = call;
		     link->flags & CALL_TAIL_CALLED && link->parent;
		     link = link->parent)
			tell(sieve, call->thread, link->parent);
	call->word = lane_end(thread->lane);
	hold_after_hidden(sieve, thread, event, args)->hidden.recursive_ns =
		take_recursive_ns(call);
	sieve->is_taken = true;
	if (unlikely(sieve->is_irregular))
		lane_pin(thread->lane);
}

/* The calls of a chain of tail calls end together, so all go or none. */
static bool can_hide(const struct sieve *sieve, struct call *call)
{
	const struct call *first = call;
	struct sieve_thread *thread;

	if (call->flags & (CALL_SUSPENDED | CALL_RESUMED) ||
	    frame_of(call)->tail_chain == CALLS_MAX_TAIL_CHAIN ||
	    !(call_is_complete(call) || call->outcome == CALL_ENTRY_ONLY))
		return false;
	while (first->flags == CALL_TAIL_CALLED && first->parent)
		first = first->parent;
	thread = call->thread->user;
	return !first->flags && first->word >= thread->lane->floor &&
	       first->start >= sieve->calls->doubt_before &&
	       call->end - first->start < sieve->min_duration_ns;
}

static inline void *get_or_add(struct map *map, u64 key, size_t size)
{
	void *value = map_get(map, key);

	if (unlikely(!value)) {
		value = xcalloc(1, size);
		map_put(map, key, value);
	}
	return value;
}

static void hide(struct sieve *sieve, struct call *call)
{
	struct sieve_thread *thread = call->thread->user;
	const struct hidden_calls *before =
		&lane_at(thread->lane, call->word)->hidden;

	frame_of(call)->outermost->untold_ns +=
		before->recursive_ns + call->total_ns;
	thread->untold = (struct hidden_calls){
		.ns = before->ns + call_duration(call),
		.calls = before->calls + 1,
		.events = before->events + call->events + 1,
	};
	thread->untold_end = call->end;
	lane_take_back(thread->lane, call->word);
	function_stats_add(get_or_add(thread->summaries, call->function,
				      sizeof(struct function_stats)),
			   call);
	/* A tail call is closed by the next event, which is not its own. */
	if (call->thread->events != thread->events_before)
		sieve->is_taken = true;
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct sieve *sieve = context;

	if (likely(can_hide(sieve, call))) {
		hide(sieve, call);
		return;
	}
	if (call->thread)
		tell(sieve, call->thread, call);
	/* Whatever proved it dead must be stored. */
	if (call->flags & CALL_SUSPENDED || !call_is_complete(call))
		sieve->is_irregular = true;
}

static void on_suspend(void *context, struct call *call)
{
	struct sieve *sieve = context;

	tell(sieve, call->thread, call);
	sieve->is_irregular = true;
}

static void on_thread_start(void *context, struct call_thread *owner)
{
	struct sieve_thread *thread = xcalloc(1, sizeof(*thread));
	struct sieve *sieve = context;
	u32 tid = sieve->nr_threads_seen++ < SIEVE_OWN_SUMMARIES ? owner->tid :
								   0;

	thread->lane = xcalloc(1, sizeof(*thread->lane));
	thread->summaries = get_or_add(&sieve->summaries,
				       map_key(owner->process, tid),
				       sizeof(struct map));
	owner->user = thread;
}

static void on_thread_end(void *context, struct call_thread *owner)
{
	struct sieve_thread *thread = owner->user;

	tell(context, owner, NULL);
	backlog_close_lane(thread->lane);
	free(thread);
}

static void on_orphan(void *context, struct call_thread *thread,
		      const struct event *event,
		      const struct event_data *result)
{
	struct sieve *sieve = context;

	sieve->is_irregular = true;
}

/* Summaries have no waits, so the calls around one are stored. */
static void on_wait(void *context, struct call_thread *owner,
		    struct call *inside, const struct wait *wait)
{
	struct sieve_thread *thread = owner->user;

	lane_pin(thread->lane);
}

static const struct calls_ops sieve_ops = {
	.enter = on_enter,
	.close = on_close,
	.suspend = on_suspend,
	.resume = on_suspend,
	.orphan = on_orphan,
	.wait = on_wait,
	.thread_start = on_thread_start,
	.thread_end = on_thread_end,
};

struct sieve *sieve_new(u64 min_duration_ns, u64 period_ns)
{
	struct sieve *sieve = xcalloc(1, sizeof(*sieve));

	sieve->min_duration_ns = min_duration_ns;
	sieve->period_ns = period_ns;
	sieve->calls = calls_new(&sieve_ops, sieve);
	sieve->shared = xcalloc(1, sizeof(*sieve->shared));
	return sieve;
}

static void feed(struct sieve *sieve, const struct batch *one)
{
	const struct event *event = one->events;
	struct sieve_thread *thread;
	struct call_thread *owner;

	sieve->is_irregular = sieve->is_taken = false;
	calls_feed(sieve->calls, one);
	if (unlikely(!event_is_from_target(event))) {
		hold(sieve, sieve->shared, event, event_data(one, event));
		return;
	}

	owner = &sieve->calls->current->public;
	thread = owner->user;
	thread->events_before = owner->events;
	if (likely(sieve->is_taken))
		return;
	hold_after_hidden(sieve, thread, event, event_data(one, event));
	/* Only a tail call that waits for its callee may yet be hidden. */
	if (sieve->is_irregular || sieve->calls->current->callee == NO_FUNCTION)
		lane_pin(thread->lane);
}

struct summary_target {
	struct sieve *sieve;
	struct event event;
};

static void hold_summary(void *context, const struct bytes *data)
{
	struct summary_target *target = context;

	backlog_hold(&target->sieve->backlog, target->sieve->shared,
		     &target->event, data->items, data->count);
}

static void free_figures(void *figures)
{
	histogram_release(&((struct function_stats *)figures)->durations);
	free(figures);
}

static void sum_up(struct sieve *sieve)
{
	struct summary_target target = {
		.sieve = sieve,
		.event.time = sieve->calls->now,
		.event.cpu = NO_CPU,
		.event.kind = EVENT_SUMMARY,
	};

	map_for_each(group, &sieve->summaries) {
		target.event.process = group->key >> 32;
		target.event.tid = group->key;
		map_for_each(function, (struct map *)group->value) {
			target.event.function = function->key;
			summary_encode(function->value, hold_summary, &target);
		}
		map_release(group->value, free_figures);
	}
	sieve->next_summary = sieve->calls->now + sieve->period_ns;
}

const struct round *sieve_put(struct sieve *sieve, const struct round *round)
{
	struct batch merged;
	u64 now;

	merge_round(&sieve->merger, round, &merged);
	if (!sieve->start) {
		sieve->start = merged.count ? merged.events->time :
					      round->watermark;
		sieve->next_summary = sieve->start + sieve->period_ns;
	}
	for (size_t i = 0; i < merged.count; i++)
		feed(sieve,
		     &(struct batch){ &merged.events[i], 1, merged.data });
	now = sieve->calls->now = max(sieve->calls->now, round->watermark);

	if (now >= sieve->next_summary)
		sum_up(sieve);
	/* An earlier watermark would move the trace's start back. */
	if (now - sieve->start < sieve->min_duration_ns)
		return backlog_take(&sieve->backlog, 0);
	return backlog_take(&sieve->backlog, now - sieve->min_duration_ns);
}

static void tell_of_call(void *context, struct call *call)
{
	tell(context, call->thread, call);
}

const struct round *sieve_flush(struct sieve *sieve)
{
	calls_for_each_open(sieve->calls, tell_of_call, sieve);
	map_for_each(slot, &sieve->calls->threads)
		tell(sieve, slot->value, NULL);
	sum_up(sieve);
	return backlog_take(&sieve->backlog, sieve->calls->now);
}

void sieve_free(struct sieve *sieve)
{
	if (!sieve)
		return;
	calls_finish(sieve->calls, 0);
	calls_free(sieve->calls);
	map_for_each(group, &sieve->summaries)
		map_release(group->value, free_figures);
	map_release(&sieve->summaries, free);
	backlog_close_lane(sieve->shared);
	backlog_release(&sieve->backlog);
	merger_release(&sieve->merger);
	free(sieve);
}
