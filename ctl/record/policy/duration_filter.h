/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * --min-duration: a stage between the drain and the writer or flight recorder
 * that replaces the events of short calls with summaries.
 */
#ifndef XTRACE_RECORD_POLICY_DURATION_FILTER_H
#define XTRACE_RECORD_POLICY_DURATION_FILTER_H

#include "ctl/trace/event.h"

/* How often to sum up: for a file, and for the flight recorder. */
#define SIEVE_FILE_PERIOD   (10 * NSEC_PER_SEC)
#define SIEVE_FLIGHT_PERIOD NSEC_PER_SEC
/* Later threads than these share their process's summaries, with tid 0. */
#define SIEVE_OWN_SUMMARIES 16

struct sieve;

/* Set the catalog's min_duration_ns too. */
struct sieve *sieve_new(u64 min_duration_ns, u64 period_ns);

/*
 * Take a round, and return the round to store, which lags by up to the least
 * duration and lasts until the next call.
 */
const struct round *sieve_put(struct sieve *sieve, const struct round *round);

/*
 * Return all that is held back, as a final round. Store it before closing the
 * file and before each snapshot; the sieve can go on afterwards.
 */
const struct round *sieve_flush(struct sieve *sieve);
void sieve_free(struct sieve *sieve);

#endif
