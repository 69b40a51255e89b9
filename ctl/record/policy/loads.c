// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>

#include "ctl/record/policy/loads.h"

#define PATIENCE       1024
#define INNER_EVENT_NS 200
#define MAX_TAIL_CHAIN 8

static struct function_load *load_of(struct loads *loads, u32 function)
{
	if (unlikely(function >= loads->all.count)) {
		vec_reserve(&loads->all, function + 1);
		loads->all.count = function + 1;
	}
	return &loads->all.items[function];
}

static void sample(struct loads *loads, struct function_load *load,
		   const struct event *event, u32 index)
{
	float inner, ns;

	if (event->kind == EVENT_ENTER) {
		if (load->patience && --load->patience)
			return;
		load->patience = PATIENCE;
		load->stack = event->stack;
		load->index = index;
		load->time = event->time;
		return;
	}
	if (event->kind > EVENT_TAIL || event->flags & EVENT_FOLLOWED ||
	    !load->patience || event->stack != load->stack ||
	    event->time < load->time)
		return;

	if (event->kind == EVENT_TAIL)
		load->tail_callee = event->aux + 1;
	inner = (float)(index - load->index - 1);
	ns = (float)(event->time - load->time) - (inner + 1) * loads->event_ns;
	ns = max(ns, inner + 1);
	load->log_ns += logf(ns);
	load->log_size += logf(ns + inner * INNER_EVENT_NS);
	load->nr_samples++;
	load->patience = 0;
}

static void note_shedding(struct loads *loads, const struct event *event)
{
	struct function_load *load;

	if (event->kind != EVENT_FUNCTION_OFF ||
	    event->aux != CHANGE_BY_PRESSURE)
		return;
	load = load_of(loads, event->function);
	if (load->events && !load->shed_ns)
		load->shed_ns = event->time;
}

void loads_count(struct loads *loads, const struct batch *batch)
{
	for (u32 i = 0; i < batch->count; i++) {
		const struct event *event = &batch->events[i];
		struct function_load *load;

		if (unlikely(!event_is_from_target(event))) {
			note_shedding(loads, event);
			continue;
		}
		load = load_of(loads, event->function);
		if (unlikely(!load->events++)) {
			load->first_ns = event->time;
			vec_push(&loads->active, event->function);
		}
		if (unlikely(load->nr_samples < LOAD_SAMPLES) &&
		    !(event->flags & EVENT_UNTIMED))
			sample(loads, load, event, loads->nr_events + i);
	}
	loads->nr_events += batch->count;
}

static void move_samples(struct function_load *into, struct function_load *from)
{
	u8 count = min(from->nr_samples, (u8)(LOAD_SAMPLES - into->nr_samples));

	if (count) {
		float share = (float)count / (float)from->nr_samples;

		into->log_ns += from->log_ns * share;
		into->log_size += from->log_size * share;
		into->nr_samples += count;
		into->tail_callee = from->tail_callee ?: into->tail_callee;
	}
	from->log_ns = from->log_size = 0;
	from->nr_samples = into->nr_samples == LOAD_SAMPLES ? LOAD_SAMPLES : 0;
}

void loads_move(struct loads *into, struct loads *from)
{
	vec_for_each(function, &from->active) {
		struct function_load *part = &from->all.items[*function];
		struct function_load *load = load_of(into, *function);

		if (!load->events) {
			load->first_ns = part->first_ns;
			vec_push(&into->active, *function);
		}
		load->events += part->events;
		move_samples(load, part);
	}
	loads_next_period(from);
}

/* How many events it would have had since, at its rate until it was shed. */
static double missing_events(const struct function_load *load, u64 now_ns)
{
	if (!load->shed_ns || load->shed_ns >= now_ns)
		return 0;
	return (double)load->events * (double)(now_ns - load->shed_ns) /
	       (double)max(load->shed_ns - min(load->first_ns, load->shed_ns),
			   NSEC_PER_MSEC);
}

void loads_add_shed(struct loads *loads, u64 nr_shed, u64 now_ns)
{
	double sum = 0;

	vec_for_each(function, &loads->active)
		sum += missing_events(&loads->all.items[*function], now_ns);
	vec_for_each(function, &loads->active) {
		struct function_load *load = &loads->all.items[*function];

		if (sum)
			load->events += (u64)(missing_events(load, now_ns) /
					      sum * (double)nr_shed);
	}
}

void loads_next_period(struct loads *loads)
{
	vec_for_each(function, &loads->active) {
		loads->all.items[*function].events = 0;
		loads->all.items[*function].shed_ns = 0;
	}
	loads->active.count = 0;
}

void loads_release(struct loads *loads)
{
	vec_free(&loads->all);
	vec_free(&loads->active);
}

/* A call contains the one that it tail-calls. */
static double sum_of_chain(const struct loads *loads, u32 function, bool size)
{
	double sum = 0;

	for (int i = 0; i < MAX_TAIL_CHAIN && function < loads->all.count;
	     i++) {
		const struct function_load *load = &loads->all.items[function];

		if (load->nr_samples)
			sum += expf((size ? load->log_size : load->log_ns) /
				    (float)load->nr_samples);
		function = load->tail_callee - 1;
	}
	return sum;
}

double loads_usual_ns(const struct loads *loads, u32 function)
{
	return sum_of_chain(loads, function, false);
}

double loads_size(const struct loads *loads, u32 function)
{
	return sum_of_chain(loads, function, true);
}
