// SPDX-License-Identifier: GPL-2.0-or-later
/* From the records of one process's probes to events in its stream. */
#include "ctl/record/source/uprobes/branch.h"
#include "ctl/record/source/uprobes/probes.h"

/* This keeps a USDT probe inside a function that has no frame. */
#define USDT_SHIFT 8

_Static_assert(sizeof(struct probe_record) <= KERNEL_RECORD_MAX, "");

static void note_call(struct probes *probes, const struct event *event,
		      const struct probe_record *record)
{
	const struct uprobes *uprobes = probes->source.shared;
	struct stream *stream = &probes->source.tracee->stream;
	bool is_exit = event->kind == EVENT_EXIT;
	enum xtrace_mode mode = capture_mode(
		captures_of(uprobes->captures, event->function), is_exit);
	u32 count = is_exit ? ARRAY_SIZE(record->results) : record->nr_values;
	u64 words[ARRAY_SIZE(record->values) + 1];
	struct event own = *event;

	/* A capture on one side gives the other no registers. */
	if (event->kind == EVENT_TAIL ||
	    (!mode && !probes->has_values && record->head.type != PROBE_USDT) ||
	    (is_exit && !record->nr_values))
		count = 0;
	memcpy(words, is_exit ? record->results : record->values,
	       count * sizeof(u64));
	if (event->kind != EVENT_TAIL && mode == XTRACE_MODE_PROBED) {
		words[count++] = record->ticket;
		own.flags |= EVENT_CAPTURED;
	}
	stream->events++;
	threads_notice(stream->context.threads, event->tid);
	stream_note_event(stream, &own, words, count * sizeof(u64));
}

static u32 callee_named(struct probes *probes, u32 number, const char *symbol)
{
	uintptr_t known = (uintptr_t)map_get(&probes->callees, number);

	if (!known) {
		known = tracee_function_named(probes->source.tracee, symbol) +
			2;
		map_put(&probes->callees, number, (void *)known);
	}
	return known - 2;
}

static bool stays_inside(const struct plan_function *extent, u64 target)
{
	for (u32 i = 0; i < extent->nr_parts; i++)
		if (target - extent->parts[i].address < extent->parts[i].size)
			return target != extent->address;
	return false;
}

static void note_exit(struct probes *probes, const struct site *site,
		      const struct probe_record *record, struct event *event)
{
	const struct plan_site *plan = &site->plan;
	struct tracee *tracee = probes->source.tracee;
	u64 bias = record->address - plan->address;

	if (plan->conditional &&
	    !branch_is_taken(site->condition, record->operand))
		return;
	switch (plan->kind) {
	case PLAN_ENTRY:
		return;
	case PLAN_LOOP:
		map_put(&probes->loops, map_key(event->tid, event->stack),
			(void *)((uintptr_t)site->function + 1));
		return;
	case PLAN_RETURN:
		event->kind = EVENT_EXIT;
		note_call(probes, event, record);
		return;
	case PLAN_TAIL:
		if (plan->symbol)
			event->aux = callee_named(probes, record->head.detail,
						  plan->symbol);
		else
			event->aux = plan->callee ?
					     tracee_function_at(tracee,
								plan->callee +
									bias) :
					     NO_FUNCTION;
		break;
	case PLAN_TAIL_TO:
		if (stays_inside(site->extent, record->operand - bias))
			return;
		event->aux = tracee_function_at(tracee, record->operand);
	}
	event->kind = EVENT_TAIL;
	note_call(probes, event, record);
}

static bool has_looped(struct probes *probes, const struct event *entry)
{
	void *function =
		map_remove(&probes->loops, map_key(entry->tid, entry->stack));

	return (uintptr_t)function == (uintptr_t)entry->function + 1;
}

void probes_translate(struct source *source, const struct kernel_record *head,
		      struct event *event)
{
	const struct probe_record *record = (const void *)head;
	const struct uprobes *uprobes = source->shared;
	struct probes *probes = probes_of(source);
	const struct site *site;

	event->kind = EVENT_ENTER;
	event->stack = record->stack;
	event->flags = head->type == PROBE_TIMED ? 0 : EVENT_ENTRY_ONLY;
	if (head->type == PROBE_USDT) {
		event->function = head->detail;
		event->stack -= USDT_SHIFT;
		note_call(probes, event, record);
		return;
	}
	site = &uprobes->sites.items[head->detail];
	event->function = site->function;
	if (site->is_entry && !has_looped(probes, event))
		note_call(probes, event, record);
	if (head->type == PROBE_TIMED)
		note_exit(probes, site, record, event);
}
