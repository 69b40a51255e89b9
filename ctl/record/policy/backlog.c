// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/policy/backlog.h"

static void free_lane(struct lane *lane)
{
	lane_take_back(lane, lane->base);
	vec_free(&lane->held);
	free(lane);
}

void backlog_close_lane(struct lane *lane)
{
	if (lane->is_listed)
		lane->is_closed = true;
	else
		free_lane(lane);
}

void backlog_make_room(struct backlog *backlog, struct lane *lane)
{
	if (!lane->is_listed)
		vec_push(&backlog->lanes, lane);
	lane->is_listed = true;
	vec_reserve(&lane->held, lane->held.count + 1);
}

struct event_data *backlog_copy_data(const void *bytes, size_t size)
{
	struct event_data *data = xmalloc(sizeof(*data) + size);

	data->size = size;
	memcpy(data->bytes, bytes, size);
	return data;
}

static void collect_due(struct backlog *backlog, struct lane *lane, u64 time)
{
	struct held_event *held = lane->held.items;
	size_t count = 0;

	for (; count < lane->held.count && held[count].event.time <= time;
	     count++)
		vec_push(&backlog->due, held[count]);
	if (!count)
		return;
	lane->held.count -= count;
	memmove(held, held + count, lane->held.count * sizeof(*held));
	lane->base += count;
	lane->floor = max(lane->floor, lane->base);
}

static int compare_order(const void *left, const void *right)
{
	const struct held_event *a = left, *b = right;

	return cmp_int(a->order, b->order);
}

static void emit(struct backlog *backlog, struct event event, const void *data,
		 u64 size)
{
	static const u8 padding[sizeof(u64)];

	if (data) {
		event.flags |= EVENT_HAS_DATA;
		event.aux = backlog->data.count;
		bytes_put(&backlog->data, &size, sizeof(size));
		bytes_put(&backlog->data, data, size);
		bytes_put(&backlog->data, padding, -size % sizeof(u64));
	}
	vec_push(&backlog->events, event);
}

static void emit_held(struct backlog *backlog, const struct held_event *held)
{
	const struct event_data *data = held->data;
	struct event event = held->event;

	if (held->hidden.events || held->hidden.recursive_ns) {
		event.kind = EVENT_HIDDEN;
		event.flags = 0;
		if (!held->hidden.recursive_ns)
			event.function = NO_FUNCTION;
		emit(backlog, event, &held->hidden, sizeof(held->hidden));
	}
	if (held->event.kind != EVENT_HIDDEN)
		emit(backlog, held->event, data ? data->bytes : NULL,
		     data ? data->size : 0);
	free(held->data);
}

const struct round *backlog_take(struct backlog *backlog, u64 time)
{
	size_t nr_busy = 0;

	backlog->due.count = backlog->events.count = backlog->data.count = 0;
	vec_for_each(listed, &backlog->lanes) {
		struct lane *lane = *listed;

		collect_due(backlog, lane, time);
		lane->is_listed = lane->held.count;
		if (lane->is_listed)
			backlog->lanes.items[nr_busy++] = lane;
		else if (lane->is_closed)
			free_lane(lane);
	}
	backlog->lanes.count = nr_busy;

	vec_sort(&backlog->due, compare_order);
	vec_for_each(held, &backlog->due)
		emit_held(backlog, held);
	backlog->batch = (struct batch){ backlog->events.items,
					 backlog->events.count,
					 backlog->data.items };
	backlog->round = (struct round){ &backlog->batch, 1,
					 max(backlog->round.watermark, time) };
	return &backlog->round;
}

void backlog_release(struct backlog *backlog)
{
	vec_for_each(lane, &backlog->lanes)
		free_lane(*lane);
	vec_free(&backlog->lanes);
	vec_free(&backlog->due);
	vec_free(&backlog->events);
	vec_free(&backlog->data);
}
