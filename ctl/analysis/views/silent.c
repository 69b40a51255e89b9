// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/silent.h"

void silent_add_event(struct silent_threads *silent, const struct event *event,
		      const struct event_data *data)
{
	u64 key = map_key(event->process, event->tid);

	if (event->kind != EVENT_ASLEEP || map_get(&silent->found, key))
		return;
	map_put(&silent->found, key, silent);
	vec_push(&silent->list,
		 (struct silent_thread){ event->process, event->tid,
					 *event_data_as(sleep, data), 0 });
}

void silent_add_caller(struct silent_threads *silent, u32 process, u32 tid)
{
	map_put(&silent->callers, map_key(process, tid), silent);
}

static int by_place(const struct silent_thread *a,
		    const struct silent_thread *b)
{
	if (a->process != b->process)
		return cmp_int(a->process, b->process);
	if (a->sleep.backtrace != b->sleep.backtrace)
		return cmp_int(a->sleep.backtrace, b->sleep.backtrace);
	return cmp_int(a->sleep.futex, b->sleep.futex) ?:
		       cmp_int(a->sleep.file, b->sleep.file);
}

static int by_place_and_id(const void *left, const void *right)
{
	const struct silent_thread *a = left, *b = right;

	return by_place(a, b) ?: cmp_int(a->tid, b->tid);
}

void silent_finish(struct silent_threads *silent)
{
	struct silent_thread *last = NULL;
	size_t kept = 0;

	vec_sort(&silent->list, by_place_and_id);
	vec_for_each(thread, &silent->list) {
		if (map_get(&silent->callers,
			    map_key(thread->process, thread->tid)))
			continue;
		if (last && !by_place(last, thread)) {
			last->nr_alike++;
		} else {
			last = &silent->list.items[kept++];
			*last = *thread;
		}
	}
	silent->list.count = kept;
}

void silent_release(struct silent_threads *silent)
{
	vec_free(&silent->list);
	map_release(&silent->found, NULL);
	map_release(&silent->callers, NULL);
}
