/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * --min-duration: a stage between the drain and the writer or flight recorder
 * that replaces the events of short calls with summaries.
 */
#ifndef XTRACE_RECORD_POLICY_DURATION_FILTER_H
#define XTRACE_RECORD_POLICY_DURATION_FILTER_H

#include "ctl/trace/event.h"

/* How often to sum up: for a file, and for the flight recorder. */
#define DURATION_FILTER_FILE_PERIOD   (10 * NSEC_PER_SEC)
#define DURATION_FILTER_FLIGHT_PERIOD NSEC_PER_SEC
struct duration_filter;

/* Set the catalog's min_duration_ns too. */
struct duration_filter *duration_filter_new(u64 min_duration_ns, u64 period_ns);

/*
 * Take a round, and return the round to store, which lags by up to the least
 * duration and lasts until the next call.
 */
const struct round *duration_filter_put(struct duration_filter *filter,
					const struct round *round);

/*
 * Return all that is held back, as a final round. Store it before closing the
 * file and before each snapshot; the duration filter can go on afterwards.
 */
const struct round *duration_filter_flush(struct duration_filter *filter);
void duration_filter_free(struct duration_filter *filter);

#endif
