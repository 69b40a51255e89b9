/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Putting the events of a round's batches into one time order. */
#ifndef XTRACE_TRACE_MERGE_H
#define XTRACE_TRACE_MERGE_H

#include "ctl/trace/event.h"
#include "ctl/util/bytes.h"

/* How many of @batch's events are earlier than @time. */
size_t batch_count_before(const struct batch *batch, u64 time);

/* Split off the first @count events. */
static inline struct batch batch_take(struct batch *batch, size_t count)
{
	struct batch first = { batch->events, count, batch->data };

	batch->events += count;
	batch->count -= count;
	return first;
}

/* Memory that is reused from round to round. All zeroes is a new one. */
struct merger {
	VEC(struct event) events[2];
	VEC(struct batch) runs;
	struct bytes data;
};

/*
 * Of events with equal times, those of the earlier batch come first. @merged
 * may point into @round, and lasts until that changes or the next call.
 */
void merge_round(struct merger *merger, const struct round *round,
		 struct batch *merged);
void merger_release(struct merger *merger);

/* Batches, one after the other, in memory of its own. All zeroes is an empty one. */
struct batch_copy {
	VEC(struct event) events;
	struct bytes data;
};

void batch_append(struct batch_copy *copy, const struct batch *batch);
void batch_copy_release(struct batch_copy *copy);

static inline struct batch batch_of_copy(const struct batch_copy *copy)
{
	return (struct batch){ copy->events.items, copy->events.count,
			       copy->data.items };
}

#endif
