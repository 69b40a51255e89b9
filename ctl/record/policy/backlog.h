/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The events that the duration filter holds back. Each thread has a lane, whose newest
 * events can be taken back; the rest come out in the order they went in.
 */
#ifndef XTRACE_RECORD_POLICY_BACKLOG_H
#define XTRACE_RECORD_POLICY_BACKLOG_H

#include "ctl/trace/event.h"
#include "ctl/util/bytes.h"

struct held_event {
	/* If it is an EVENT_HIDDEN itself, only @hidden is stored. */
	struct event event;
	/* What to store before it, if anything. */
	struct hidden_calls hidden;
	struct event_data *data;
	u64 order;
};

struct lane {
	VEC(struct held_event) held;
	/* Positions count a lane's events from 0. This is that of held[0]. */
	u64 base;
	/* Events before this position cannot be taken back. */
	u64 floor;
	bool is_listed;
	bool is_closed;
};

/* All zeroes is an empty one. */
struct backlog {
	/* Those that may hold events. */
	VEC(struct lane *) lanes;
	u64 order;

	VEC(struct held_event) due;
	VEC(struct event) events;
	struct bytes data;
	struct batch batch;
	struct round round;
};

static inline u64 lane_end(const struct lane *lane)
{
	return lane->base + lane->held.count;
}

static inline struct held_event *lane_at(const struct lane *lane, u64 position)
{
	return &lane->held.items[position - lane->base];
}

/* All that it holds now will be stored. */
static inline void lane_pin(struct lane *lane)
{
	lane->floor = lane_end(lane);
}

/* Drop the events from @position on, which is not below the floor. */
static inline void lane_take_back(struct lane *lane, u64 position)
{
	while (lane_end(lane) > position) {
		struct held_event *held = &lane->held.items[--lane->held.count];

		if (unlikely(held->data))
			free(held->data);
	}
}

/* A lane comes from xcalloc(). This frees it once its events are out. */
void backlog_close_lane(struct lane *lane);

/* What backlog_hold() seldom has to do. */
void backlog_make_room(struct backlog *backlog, struct lane *lane);
struct event_data *backlog_copy_data(const void *bytes, size_t size);

/* Times must not go back. The result has no hidden calls yet. */
static inline struct held_event *backlog_hold(struct backlog *backlog,
					      struct lane *lane,
					      const struct event *event,
					      const void *data, size_t size)
{
	struct held_event *held;

	if (unlikely(!lane->is_listed ||
		     lane->held.count == lane->held.capacity))
		backlog_make_room(backlog, lane);
	held = &lane->held.items[lane->held.count++];
	held->data = unlikely(data) ? backlog_copy_data(data, size) : NULL;
	held->event = *event;
	held->order = backlog->order++;
	held->hidden = (struct hidden_calls){};
	return held;
}

/* The events up to @time, as a round that lasts until the next call. */
const struct round *backlog_take(struct backlog *backlog, u64 time);
/* Its lanes must all be closed. */
void backlog_release(struct backlog *backlog);

#endif
