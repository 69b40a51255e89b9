// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/drain/lanes.h"
#include "ctl/trace/codec.h"

/*
 * A lane takes a millisecond for the most. Where rings are small it gets less, so
 * that they do not fill meanwhile; but the least must still be worth a wake-up.
 */
#define MOST_LANE_BYTES	 (4U << 20)
#define LEAST_LANE_BYTES (256U << 10)

u32 lanes_add(struct lanes *lanes, struct stream *stream)
{
	size_t before = lanes->rings.count;

	for_each_reader(reader, stream)
		if (ring_has_more(reader))
			vec_push(&lanes->rings,
				 (struct busy_ring){ stream, reader,
						     reader->head -
							     reader->cursor });
	return lanes->rings.count - before;
}

u32 lanes_wanted(const struct lanes *lanes)
{
	u64 bytes = 0, share = MOST_LANE_BYTES, count;
	size_t cpus, nr_heavy = 0;

	vec_for_each(ring, &lanes->rings) {
		if (ring->stream->relay.callees.count ||
		    ring->stream->vforks.are_marked)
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

static void run_lane(void *context, size_t index)
{
	struct lanes *lanes = context;
	struct lane *lane = &lanes->all.items[index];
	struct encoder *encoder = encoder_lane(lanes->encoder, index);

	while (lane->rings.count) {
		struct round round = next_round(lane, lanes->window);

		pairing_feed_lane(lanes->pairing, &round, index);
		encoder_put(encoder, &round);
	}
	encoder_flush(encoder);
}

void lanes_run(struct lanes *lanes, u32 count, const struct time_window *window,
	       struct encoder *encoder)
{
	if (!lanes->pool)
		lanes->pool = pool_new("xtrace-drain");
	lanes->window = window;
	lanes->encoder = encoder;
	deal_rings(lanes, count);
	pool_run(lanes->pool, count, run_lane, lanes);
	pairing_join_lanes(lanes->pairing, count);
}

void lanes_release(struct lanes *lanes)
{
	pool_free(lanes->pool);
	vec_for_each(lane, &lanes->all) {
		vec_free(&lane->rings);
		vec_free(&lane->batches);
	}
	vec_free(&lanes->all);
	vec_free(&lanes->rings);
}
