// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/drain/lanes.h"
#include "ctl/trace/codec.h"

/*
 * A lane takes a millisecond for the most. Where rings are small it gets less, so
 * that they do not fill meanwhile; but the least must still be worth a wake-up.
 */
#define MOST_LANE_BYTES	 (4U << 20)
#define LEAST_LANE_BYTES (256U << 10)
/* Of decoded events. They stay in the cache, and are worth a wake-up. */
#define TURN_BYTES (960U << 10)

u32 lanes_add(struct lanes *lanes, struct stream *stream)
{
	size_t before = lanes->rings.count;

	for_each_reader(reader, stream)
		if (ring_has_more(reader))
			vec_push(&lanes->rings,
				 (struct busy_ring){ .stream = stream,
						     .reader = reader,
						     .bytes = reader->head -
							      reader->cursor });
	return lanes->rings.count - before;
}

u32 lanes_wanted(const struct lanes *lanes)
{
	u64 bytes = 0, share = MOST_LANE_BYTES, count;
	size_t cpus, nr_heavy = 0;

	vec_for_each(ring, &lanes->rings) {
		if (ring->stream->vforks.are_marked)
			return 1;
		share = min(share, ring->stream->context.shape.ring_size / 4);
		bytes += ring->bytes;
	}
	share = max(share, LEAST_LANE_BYTES);
	/* One ring cannot be divided, however much it holds. */
	vec_for_each(ring, &lanes->rings) {
		if (ring->bytes >= share) {
			bytes -= ring->bytes;
			nr_heavy++;
		}
	}
	count = nr_heavy + bytes / share;
	if (count <= 1)
		return 1;
	cpus = usable_cpus();
	return min(min(count, cpus), MAX_LANES - 1);
}

static int by_falling_bytes(const void *left, const void *right)
{
	const struct busy_ring *a = left, *b = right;

	return cmp_int(b->bytes, a->bytes);
}

/* The fullest ring first, each to the lane that has the least so far. */
static void deal_rings(struct lanes *lanes, u32 count)
{
	lanes->all.count = max(lanes->all.count, count);
	vec_reserve(&lanes->all, count);
	vec_for_each(lane, &lanes->all)
		lane->bytes = lane->rings.count = 0;

	vec_sort(&lanes->rings, by_falling_bytes);
	vec_for_each(ring, &lanes->rings) {
		struct lane *least = lanes->all.items;

		for (u32 i = 1; i < count; i++)
			if (lanes->all.items[i].bytes < least->bytes)
				least = &lanes->all.items[i];
		vec_push(&least->rings, *ring);
		least->bytes += ring->bytes;
	}
}

static struct round next_round(struct lane *lane,
			       const struct time_window *window)
{
	u32 limit = ROUND_MAX_EVENTS / lane->rings.count ?: 1;
	u64 watermark = window->end.monotonic_ns;

	vec_for_each(ring, &lane->rings) {
		u64 filled = stream_fill_ring(ring->stream, ring->reader,
					      window, limit);

		watermark = min(watermark, filled);
	}
	lane->batches.count = 0;
	vec_for_each(ring, &lane->rings)
		vec_push(&lane->batches, ring_take(ring->reader, watermark));
	vec_keep(ring, &lane->rings,
		 ring->reader->waiting.count || ring_has_more(ring->reader));
	return (struct round){ lane->batches.items, lane->batches.count,
			       watermark };
}

static void put_round(struct lanes *lanes, u32 index, const struct round *round)
{
	pairing_feed_lane(lanes->pairing, round, index);
	encoder_put(encoder_lane(lanes->encoder, index), round);
}

static void run_lane(void *context, size_t index)
{
	struct lanes *lanes = context;
	struct lane *lane = &lanes->all.items[index];

	while (lane->rings.count) {
		struct round round = next_round(lane, lanes->window);

		put_round(lanes, index, &round);
	}
	encoder_flush(encoder_lane(lanes->encoder, index));
}

static struct leg *leg_of(const struct lane *lane, const struct busy_ring *ring)
{
	return &lane->legs.items[ring - lane->rings.items];
}

static void put_due_events(struct lanes *lanes, u32 index)
{
	struct lane *lane = &lanes->all.items[index];

	lane->batches.count = 0;
	vec_for_each(ring, &lane->rings) {
		relay_finish(&ring->stream->relay, leg_of(lane, ring));
		vec_push(&lane->batches, leg_of(lane, ring)->batch);
	}
	put_round(lanes, index,
		  &(struct round){ lane->batches.items, lane->batches.count,
				   lanes->due_ns });
}

static size_t held_bytes(const struct lane *lane)
{
	return lane->held.events.count * sizeof(struct event) +
	       lane->held.data.count;
}

/* Each ring has room by its size, so that all get about as far in time. */
static void hold_events(struct lane *lane, struct busy_ring *ring,
			const struct time_window *window)
{
	u64 full =
		held_bytes(lane) + (u64)TURN_BYTES * ring->bytes / lane->bytes;
	size_t before = lane->held.events.count;

	batch_append(&lane->held, &ring->ahead);
	while (ring_has_more(ring->reader) && held_bytes(lane) <= full) {
		u32 room = (full - held_bytes(lane)) / sizeof(struct event);
		struct batch batch;

		stream_fill_ring(ring->stream, ring->reader, window, room + 1);
		batch = ring_take(ring->reader, TIME_MAX);
		if (!ring->reader->data_used)
			batch.data = NULL;
		batch_append(&lane->held, &batch);
	}
	ring->ahead.count = lane->held.events.count - before;
}

static void read_ahead(struct lane *lane, const struct time_window *window)
{
	struct batch_copy unused = lane->held_before;
	struct batch all;

	lane->held_before = lane->held;
	lane->held = unused;
	lane->held.events.count = lane->held.data.count = 0;
	vec_for_each(ring, &lane->rings)
		hold_events(lane, ring, window);

	lane->legs.count = max(lane->legs.count, lane->rings.count);
	vec_reserve(&lane->legs, lane->legs.count);
	all = batch_of_copy(&lane->held);
	vec_for_each(ring, &lane->rings) {
		ring->ahead = batch_take(&all, ring->ahead.count);
		leg_of(lane, ring)->batch = ring->ahead;
		relay_scan(&ring->stream->relay, leg_of(lane, ring));
	}
}

static void take_turn(void *context, size_t index)
{
	struct lanes *lanes = context;

	if (lanes->due_ns)
		put_due_events(lanes, index);
	if (lanes->is_last_turn)
		encoder_flush(encoder_lane(lanes->encoder, index));
	else
		read_ahead(&lanes->all.items[index], lanes->window);
}

static void end_turn(struct lanes *lanes)
{
	u64 due = lanes->window->end.monotonic_ns;

	lanes->is_last_turn = true;
	vec_for_each(ring, &lanes->rings) {
		if (ring_has_more(ring->reader)) {
			due = min(due, ring->reader->last_time);
			lanes->is_last_turn = false;
		}
	}
	vec_for_each(lane, &lanes->all) {
		vec_for_each(ring, &lane->rings) {
			struct leg *leg = leg_of(lane, ring);
			size_t count =
				batch_count_before(&ring->ahead, due + 1);

			leg->batch = batch_take(&ring->ahead, count);
			relay_enter(&ring->stream->relay, leg);
		}
	}
	/* A stream's other rings find nothing left to do. */
	vec_for_each(ring, &lanes->rings)
		relay_merge(&ring->stream->relay, due);
	lanes->due_ns = due;
}

static void run_in_turns(struct lanes *lanes, u32 count)
{
	lanes->due_ns = 0;
	lanes->is_last_turn = false;
	pool_set_eager(lanes->pool, true);
	pool_run(lanes->pool, count, take_turn, lanes);
	while (!lanes->is_last_turn) {
		end_turn(lanes);
		pool_run(lanes->pool, count, take_turn, lanes);
	}
	pool_set_eager(lanes->pool, false);
}

static bool has_relay(const struct lanes *lanes)
{
	vec_for_each(ring, &lanes->rings)
		if (relay_is_used(&ring->stream->relay))
			return true;
	return false;
}

void lanes_run(struct lanes *lanes, u32 count, const struct time_window *window,
	       struct encoder *encoder)
{
	if (!lanes->pool)
		lanes->pool = pool_new("xtrace-drain");
	lanes->window = window;
	lanes->encoder = encoder;
	deal_rings(lanes, count);
	if (has_relay(lanes))
		run_in_turns(lanes, count);
	else
		pool_run(lanes->pool, count, run_lane, lanes);
	pairing_join_lanes(lanes->pairing, count);
}

void lanes_release(struct lanes *lanes)
{
	pool_free(lanes->pool);
	vec_for_each(lane, &lanes->all) {
		vec_free(&lane->rings);
		vec_free(&lane->batches);
		vec_for_each(leg, &lane->legs)
			leg_release(leg);
		vec_free(&lane->legs);
		batch_copy_release(&lane->held);
		batch_copy_release(&lane->held_before);
	}
	vec_free(&lanes->all);
	vec_free(&lanes->rings);
}
