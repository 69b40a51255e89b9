// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/drain/pairing.h"

#define publish(pairing, callback, ...)                                 \
	vec_for_each(item, &((struct pairing *)(pairing))->subscribers) \
		if ((*item)->callback)                                  \
	(*item)->callback(*item, __VA_ARGS__)

static void on_close(void *pairing, struct call *call,
		     const struct event_data *result)
{
	publish(pairing, close, call);
}

static void on_gap(void *pairing, const struct event *event,
		   const struct gap *gap)
{
	publish(pairing, gap, event, gap);
}

static void on_other(void *pairing, const struct event *event,
		     const struct event_data *data)
{
	publish(pairing, other, event);
}

void pairing_subscribe(struct pairing *pairing, struct subscriber *subscriber)
{
	static const struct calls_ops ops = { .close = on_close,
					      .gap = on_gap,
					      .other = on_other };

	vec_push(&pairing->subscribers, subscriber);
	pairing->must_merge |= !!subscriber->events;
	if (!pairing->calls &&
	    (subscriber->close || subscriber->gap || subscriber->other))
		pairing->calls = calls_new(&ops, pairing);
}

bool pairing_needs_order(const struct pairing *pairing)
{
	return pairing->must_merge || pairing->calls;
}

void pairing_feed_lane(struct pairing *pairing, const struct round *round,
		       u32 lane)
{
	for (size_t i = 0; i < round->nr_batches; i++)
		publish(pairing, batch, &round->batches[i], lane);
}

void pairing_join_lanes(struct pairing *pairing, u32 count)
{
	publish(pairing, join, count);
}

const struct batch *pairing_feed(struct pairing *pairing,
				 const struct round *round)
{
	pairing_feed_lane(pairing, round, 0);
	if (!pairing_needs_order(pairing))
		return NULL;
	merge_round(&pairing->merger, round, &pairing->merged);
	publish(pairing, events, &pairing->merged, round->watermark);
	if (pairing->calls)
		calls_feed(pairing->calls, &pairing->merged);
	return &pairing->merged;
}

void pairing_release(struct pairing *pairing)
{
	calls_free(pairing->calls);
	merger_release(&pairing->merger);
	vec_free(&pairing->subscribers);
}
