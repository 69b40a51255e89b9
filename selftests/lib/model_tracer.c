// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/lib/model.h"
#include "uapi/xtrace_ring.h"

static struct event *add_event(struct model *model, u64 time,
			       enum event_kind kind)
{
	struct synth *synth = model->history->synth;

	synth->process = model->process->index;
	synth->tid = model->thread->tid;
	synth->cpu = model->thread->cpu;
	return synth_event(synth, time, kind, NULL);
}

struct event *model_note(struct model *model, enum event_kind kind)
{
	struct event *event = add_event(model, ++model->now, kind);

	event->tid = 0;
	return event;
}

/* A loss may spare other CPUs, and a function that is off some of its sites. */
static bool is_dropped(struct model *model, bool is_off)
{
	struct model_process *process = model->process;

	if (is_off && model_roll(model, 4))
		return true;
	if (model->now > process->loss_end || !model_roll(model, 4))
		return false;
	process->nr_lost++;
	return true;
}

struct event *model_record(struct model *model, const struct model_frame *frame,
			   enum event_kind kind)
{
	const struct model_function *function =
		&model->process->functions[frame->function];
	struct true_call *call = model_call(model, frame);
	struct model_thread *thread = model->thread;
	struct event *event;

	if (function->off || function->is_counted ||
	    model->now <= model->process->loss_end)
		call->is_whole = false;
	if (is_dropped(model, function->off))
		return NULL;

	if (!function->is_counted || !thread->stamp || !model_roll(model, 16))
		thread->stamp = model->now;
	if (kind != EVENT_CUSTOM && call->is_whole)
		thread->has_switched = false;
	event = add_event(model, thread->stamp, kind);
	event->function = frame->function;
	event->stack = xtrace_record_stack(frame->pointer);
	event->flags = function->is_counted ? EVENT_UNTIMED : 0;
	if (kind == EVENT_ENTER) {
		call->seen = event->time;
		call->is_timed = !function->is_counted;
	}
	return event;
}

/* The open calls of @function, or of any, may lose events from now on. */
static void spoil(struct model *model, u32 function)
{
	vec_for_each(call, &model->history->calls)
		if (call->fate == FATE_RUNNING &&
		    call->process == model->process->index &&
		    (function == NO_FUNCTION || call->function == function))
			call->is_whole = false;
}

static void note_switch(struct model *model, u32 function,
			enum function_change why)
{
	bool is_off = model->process->functions[function].off & BIT(why);
	struct event *event = model_note(model, is_off ? EVENT_FUNCTION_OFF :
							 EVENT_FUNCTION_ON);

	event->function = function;
	event->aux = why;
}

/* Functions are on for most of the time. */
static void flip(struct model *model, u32 function, enum function_change why)
{
	u8 *off = &model->process->functions[function].off;

	if (!(*off & BIT(why)) && model_roll(model, 8))
		return;
	*off ^= BIT(why);
	spoil(model, function);
	note_switch(model, function, why);
}

void model_restate(struct model *model)
{
	for (u32 i = 0; i < HISTORY_FUNCTIONS; i++)
		for (int why = 0; why <= CHANGE_BY_PRESSURE; why++)
			if (model->process->functions[i].off & BIT(why))
				note_switch(model, i, why);
}

void model_end_loss(struct model *model, bool must_end)
{
	struct model_process *process = model->process;
	struct synth *synth = model->history->synth;

	if (!process->loss_end ||
	    (model->now <= process->loss_end && !must_end))
		return;
	synth->process = process->index;
	synth_gap(synth, process->loss_start,
		  min(process->loss_end, model->now), GAP_LOST,
		  process->nr_lost);
	model->history->lost += process->nr_lost;
	process->loss_end = process->nr_lost = 0;
}

void model_disturb(struct model *model)
{
	u32 function = model_roll(model, HISTORY_FUNCTIONS);
	struct model_process *process = model->process;
	u64 choice = model_roll(model, 1000);

	model_end_loss(model, false);
	if (!choice && model->features & WITH_LOSSES && !process->loss_end) {
		process->loss_start = ++model->now;
		process->loss_end = model->now + model_roll(model, 5000);
		spoil(model, NO_FUNCTION);
	} else if (choice / 50 == 1 && model->features & WITH_SHEDDING) {
		flip(model, function, CHANGE_BY_PRESSURE);
	} else if (choice / 25 == 4 && model->features & WITH_DROPS) {
		flip(model, function, CHANGE_BY_BUDGET);
	} else if (choice / 25 == 5 && model->features & WITH_COUNTING) {
		process->functions[function].is_counted = !model_roll(model, 3);
	}
}
