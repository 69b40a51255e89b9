/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The one live pass that merges a recording's events and pairs them into calls, for
 * all its subscribers. It does only as much of that as they ask for.
 */
#ifndef XTRACE_RECORD_DRAIN_PAIRING_H
#define XTRACE_RECORD_DRAIN_PAIRING_H

#include "ctl/record/drain/subscriber.h"
#include "ctl/trace/merge.h"

/* All zeroes is a new one. */
struct pairing {
	VEC(struct subscriber *) subscribers;
	bool must_merge;
	struct merger merger;
	struct batch merged;
	/* NULL unless a subscriber wants calls. */
	struct calls *calls;
};

void pairing_subscribe(struct pairing *pairing, struct subscriber *subscriber);
/* Returns the merged events, or NULL if no subscriber needed them. */
const struct batch *pairing_feed(struct pairing *pairing,
				 const struct round *round);

/* If not, lanes may feed it side by side, and must then be joined. */
bool pairing_needs_order(const struct pairing *pairing);
void pairing_feed_lane(struct pairing *pairing, const struct round *round,
		       u32 lane);
void pairing_join_lanes(struct pairing *pairing, u32 count);

void pairing_release(struct pairing *pairing);

#endif
