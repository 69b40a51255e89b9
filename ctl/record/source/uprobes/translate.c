// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/source/uprobes/translate.h"
#include "ctl/trace/scheduling.h"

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

static u32 block_reason(const struct kernel_record *record)
{
	return min(record->detail, NO_SYSCALL) |
	       (record->flags & KERNEL_FOR_DISK ? BLOCK_FOR_DISK : 0) |
	       (record->flags & KERNEL_STOPPED ? BLOCK_STOPPED : 0);
}

static struct peer peer_in(const struct kernel_record *head)
{
	const struct kernel_peer_record *record = (const void *)head;
	struct peer peer = {};

	if (head->flags == KERNEL_PEER_INTERRUPT) {
		peer.kind = PEER_INTERRUPT;
	} else if (head->flags == KERNEL_PEER_MEMBER) {
		peer.kind = PEER_TRACED;
		peer.process = record->process;
		peer.tid = record->tid;
	} else if (head->flags == KERNEL_PEER_OUTSIDER) {
		peer.kind = PEER_OUTSIDER;
		peer.tid = record->tid;
		memcpy(peer.name, record->comm,
		       strnlen(record->comm, sizeof(peer.name) - 1));
	}
	return peer;
}

static void note_scheduling(struct stream *stream, struct event *event,
			    const struct kernel_record *record)
{
	static const u8 kinds[] = {
		[KERNEL_BLOCK] = EVENT_BLOCK, [KERNEL_PREEMPT] = EVENT_PREEMPT,
		[KERNEL_WAKE] = EVENT_WAKE,   [KERNEL_RUN] = EVENT_RUN,
		[KERNEL_FAULT] = EVENT_FAULT,
	};
	struct peer peer;

	event->kind = kinds[record->type];
	if (event->kind == EVENT_BLOCK)
		event->aux = block_reason(record);
	if (event->kind != EVENT_PREEMPT && event->kind != EVENT_WAKE) {
		stream_note_event(stream, event, NULL, 0);
		return;
	}
	peer = peer_in(record);
	stream_note_event(stream, event, &peer, sizeof(peer));
}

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

static void note_probe(struct translator *translator, struct event *event,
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

void translate(struct translator *translator,
	       const struct kernel_record *record, u64 time)
{
	struct event event = {
		.time = time,
		.function = NO_FUNCTION,
		.process = record->process,
		.tid = record->tid,
		.cpu = record->cpu,
	};

	if (record->type >= KERNEL_ENTER)
		note_probe(translator, &event, (const void *)record);
	else
		note_scheduling(translator->stream, &event, record);
}

void translator_release(struct translator *translator)
{
	map_release(&translator->open, NULL);
}
