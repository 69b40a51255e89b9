// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/drain/relay.h"
#include "ctl/util/clock.h"

/* A longjmp() or a thread's end leaves a call waiting for good. */
#define MAX_WAITING (1U << 18)
#define LEFT_OUT    NR_EVENT_KINDS

struct waiting_call {
	/* Its tail call, but with the time and the callee of the latest jump. */
	struct event tail;
	bool has_entered;
};

static bool is_during(const struct period *period, u64 time)
{
	return time >= period->start && time < period->end;
}

static void begin(struct period *period, u64 time)
{
	if (period->end != UINT64_MAX)
		*period = (struct period){ time, UINT64_MAX };
}

static void end(struct period *period, u64 time)
{
	period->end = min(period->end, time);
}

static struct callee *callee_of(const struct relay *relay, u32 function)
{
	return function < relay->callees.count ?
		       &relay->callees.items[function] :
		       NULL;
}

void relay_hide(struct relay *relay, u32 function, bool has_entry)
{
	if (!relay->callees.count || function < relay->lowest)
		relay->lowest = function;
	relay->callees.count = max(relay->callees.count, (size_t)function + 1);
	vec_reserve(&relay->callees, relay->callees.count);
	relay->callees.items[function].has_entry = has_entry;
	begin(&relay->callees.items[function].hidden, now_ns());
}

static void stop_following(struct relay *relay, struct callee *callee, u64 time)
{
	if (callee->followed.end == UINT64_MAX)
		relay->sweep_ns = max(relay->sweep_ns, time);
	end(&callee->followed, time);
}

void relay_set_patched(struct relay *relay, u32 function, bool is_patched)
{
	struct callee *callee = callee_of(relay, function);

	if (callee->is_patched == is_patched)
		return;
	callee->is_patched = is_patched;
	if (is_patched)
		begin(&callee->followed, now_ns());
	else
		stop_following(relay, callee, now_ns());
}

void relay_show(struct relay *relay, u32 function)
{
	struct callee *callee = callee_of(relay, function);

	if (!callee || callee->hidden.end != UINT64_MAX)
		return;
	relay_set_patched(relay, function, false);
	end(&callee->hidden, now_ns());
}

static bool is_hidden(const struct relay *relay, u32 function, u64 time)
{
	const struct callee *callee = callee_of(relay, function);

	return callee && is_during(&callee->hidden, time);
}

static bool jumps_to_hidden(const struct relay *relay,
			    const struct event *event)
{
	return event->kind == EVENT_TAIL &&
	       is_hidden(relay, event->aux, event->time);
}

/* Whether every event of @tail's callee is there, from the jump up to @time. */
static bool is_followed(const struct relay *relay, const struct event *tail,
			u64 time)
{
	const struct period *followed = &callee_of(relay, tail->aux)->followed;

	return is_during(followed, tail->time) && is_during(followed, time);
}

static u64 key_of(const struct event *event)
{
	return map_key(event->tid, event->stack);
}

/* Have @tail's call wait for the hidden callee, or else take that for unknown. */
static bool wait_for_callee(struct relay *relay, struct event *tail)
{
	struct waiting_call *call;

	if (!is_followed(relay, tail, tail->time)) {
		tail->aux = NO_FUNCTION;
		return false;
	}
	if (relay->waiting.count >= MAX_WAITING)
		map_release(&relay->waiting, free);
	call = map_get_or_add(&relay->waiting, key_of(tail), sizeof(*call));
	*call = (struct waiting_call){
		.tail = *tail,
		.has_entered = !callee_of(relay, tail->aux)->has_entry
	};
	return true;
}

/* Turn the hidden callee's exit or tail call into that of the waiting @call. */
static void hand_over(struct relay *relay, struct event *event,
		      struct waiting_call *call)
{
	bool is_whole = is_followed(relay, &call->tail, event->time);

	event->function = call->tail.function;
	event->flags &= EVENT_UNTIMED;
	free(map_remove(&relay->waiting, key_of(event)));

	if (!is_whole || event->kind == EVENT_EXIT)
		event->aux = NO_FUNCTION;
	if (!is_whole)
		event->kind = EVENT_TAIL;
	if (jumps_to_hidden(relay, event) && wait_for_callee(relay, event))
		event->kind = LEFT_OUT;
}

static void take_hidden_call(struct relay *relay, struct event *event)
{
	struct waiting_call *call = map_get(&relay->waiting, key_of(event));
	bool enters = event->kind == EVENT_ENTER;

	if (!call || call->tail.aux != event->function ||
	    call->has_entered == enters) {
		/* If a call was waiting, its frame has been used again. */
		free(call ? map_remove(&relay->waiting, key_of(event)) : NULL);
		callee_of(relay, event->function)->wasted++;
		relay->wasted++;
	} else if (enters) {
		call->has_entered = true;
	} else {
		hand_over(relay, event, call);
		return;
	}
	event->kind = LEFT_OUT;
}

static void take_hidden_note(struct relay *relay, struct event *event)
{
	struct callee *callee = callee_of(relay, event->function);

	if (event->kind == EVENT_FUNCTION_OFF)
		stop_following(relay, callee, event->time);
	else if (event->kind == EVENT_FUNCTION_ON && callee->is_patched)
		begin(&callee->followed, event->time);
	event->kind = LEFT_OUT;
}

static void take_step(struct relay *relay, struct event *event)
{
	if (!is_hidden(relay, event->function, event->time)) {
		if (wait_for_callee(relay, event))
			event->flags |= EVENT_FOLLOWED;
	} else if (event->kind <= EVENT_TAIL) {
		take_hidden_call(relay, event);
	} else if (event->aux == CHANGE_BY_PRESSURE) {
		take_hidden_note(relay, event);
	}
}

static bool is_step(const struct relay *relay, const struct event *event)
{
	return jumps_to_hidden(relay, event) ||
	       (is_hidden(relay, event->function, event->time) &&
		(event->kind <= EVENT_TAIL ||
		 event->kind == EVENT_FUNCTION_OFF ||
		 event->kind == EVENT_FUNCTION_ON));
}

/* Events of one ring that have the same time stay in their order. */
static int by_time(const void *left, const void *right)
{
	const struct event *a = *(struct event *const *)left;
	const struct event *b = *(struct event *const *)right;

	return cmp_int(a->time, b->time) ?: cmp_int((uintptr_t)a, (uintptr_t)b);
}

/* Passes over nearly all events that are no steps, and quickly. */
static struct event *next_suspect(const struct relay *relay,
				  struct event *event, const struct event *end)
{
	const u32 lowest = relay->lowest;

	while (event < end && event->function < lowest &&
	       event->kind != EVENT_TAIL)
		event++;
	return event;
}

static void find_steps(struct relay *relay, struct batch *batches, size_t count)
{
	size_t nr_sources = 0;

	relay->steps.count = 0;
	for (struct batch *batch = batches; batch < batches + count; batch++) {
		struct event *event = (struct event *)batch->events;
		const struct event *end = event + batch->count;
		size_t before = relay->steps.count;

		for (; (event = next_suspect(relay, event, end)) < end; event++)
			if (is_step(relay, event))
				vec_push(&relay->steps, event);
		nr_sources += relay->steps.count > before;
	}
	/* A thread may wake up on another CPU. */
	if (nr_sources > 1)
		vec_sort(&relay->steps, by_time);
}

/* A batch's steps are in their order, whatever others lie between them. */
static void compact(const struct relay *relay, struct batch *batch)
{
	struct event *first = (struct event *)batch->events;
	struct event *from = first, *to = first, *end = first + batch->count;

	vec_for_each(step, &relay->steps) {
		if (*step < from || *step >= end || (*step)->kind != LEFT_OUT)
			continue;
		memmove(to, from, (*step - from) * sizeof(*to));
		to += *step - from;
		from = *step + 1;
	}
	memmove(to, from, (end - from) * sizeof(*to));
	batch->count = to + (end - from) - first;
}

size_t relay_pass(struct relay *relay, struct batch *batches, size_t count)
{
	size_t kept = 0;

	if (!relay->callees.count)
		return count;
	find_steps(relay, batches, count);
	if (!relay->steps.count)
		return count;

	vec_for_each(step, &relay->steps)
		take_step(relay, *step);
	for (size_t i = 0; i < count; i++) {
		compact(relay, &batches[i]);
		if (batches[i].count)
			batches[kept++] = batches[i];
	}
	return kept;
}

/* Without this, such a call would look like one that hangs. */
void relay_sweep(struct relay *relay, u64 time,
		 void (*end_call)(void *context, const struct event *event),
		 void *context)
{
	VEC(struct event) ends __free = {};

	if (!relay->sweep_ns || time < relay->sweep_ns)
		return;
	relay->sweep_ns = 0;
	map_for_each(slot, &relay->waiting) {
		const struct waiting_call *call = slot->value;

		if (!is_followed(relay, &call->tail, time))
			vec_push(&ends, call->tail);
	}
	vec_for_each(tail, &ends) {
		free(map_remove(&relay->waiting, key_of(tail)));
		tail->time = time;
		tail->aux = NO_FUNCTION;
		end_call(context, tail);
	}
}

void relay_end_process(struct relay *relay, u32 process)
{
	VEC(u64) keys __free = {};

	map_for_each(slot, &relay->waiting)
		if (((struct waiting_call *)slot->value)->tail.process ==
		    process)
			vec_push(&keys, slot->key);
	vec_for_each(key, &keys)
		free(map_remove(&relay->waiting, *key));
}

void relay_release(struct relay *relay)
{
	map_release(&relay->rests, free);
	map_release(&relay->waiting, free);
	vec_free(&relay->callees);
	vec_free(&relay->steps);
}
