// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/source/uprobes/translate.h"

/*
 * A probed function has no sled to say that it makes a tail call, so a callee
 * may turn up with its stack pointer. These keep the callee inside it, and a
 * USDT probe inside a function that has no frame.
 */
#define PAIRED_SHIFT	 4
#define ENTRY_ONLY_SHIFT 2
#define USDT_SHIFT	 (-8)

/* Only calls that longjmp() has left can add up to so many. */
#define MAX_OPEN_CALLS (1U << 20)

static void note_call(struct stream *stream, struct event *event,
		      const u64 *values, u32 nr_values)
{
	stream->events++;
	threads_notice(stream->context.threads, event->tid);
	stream_note_event(stream, event, values, nr_values * sizeof(u64));
}

static u32 function_in(const void *value)
{
	return (uintptr_t)value - 1;
}

static void open_call(struct translator *translator, const struct event *entry,
		      bool is_tail_called)
{
	u64 key = map_key(entry->tid, entry->stack);
	const void *caller = map_get(&translator->open, key);
	struct event tail = *entry;

	if (is_tail_called && caller) {
		tail.kind = EVENT_TAIL;
		tail.function = function_in(caller);
		tail.aux = entry->function;
		note_call(translator->stream, &tail, NULL, 0);
	}
	if (translator->open.count >= MAX_OPEN_CALLS)
		map_release(&translator->open, NULL);
	map_put(&translator->open, key,
		(void *)((uintptr_t)entry->function + 1));
}

/* The kernel also reports the return of each caller in a chain of tail calls. */
static bool close_call(struct translator *translator, const struct event *exit)
{
	u64 key = map_key(exit->tid, exit->stack);

	if (function_in(map_get(&translator->open, key)) != exit->function)
		return false;
	map_remove(&translator->open, key);
	return true;
}

void translate(struct translator *translator, struct event *event,
	       const struct kernel_probe_record *record)
{
	const struct kernel_record *head = &record->head;

	event->kind = head->type == KERNEL_EXIT ? EVENT_EXIT : EVENT_ENTER;
	event->function = head->detail;
	event->stack = record->stack;
	if (head->type == KERNEL_USDT || head->flags & KERNEL_ENTRY_ONLY) {
		event->flags = EVENT_ENTRY_ONLY;
		event->stack += head->type == KERNEL_USDT ? USDT_SHIFT :
							    ENTRY_ONLY_SHIFT;
	} else {
		event->stack += PAIRED_SHIFT;
		if (event->kind == EVENT_ENTER)
			open_call(translator, event,
				  head->flags & KERNEL_TAIL_CALLED);
		else if (!close_call(translator, event))
			return;
	}
	note_call(translator->stream, event, (const u64 *)record->values,
		  record->nr_values);
}
