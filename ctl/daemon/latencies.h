/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A rule's latency histograms, one for each function name. */
#ifndef CTL_DAEMON_LATENCIES_H
#define CTL_DAEMON_LATENCIES_H

#include "ctl/record/recorder.h"

/* The same on every machine and in every release, so that they add up. */
#define NR_LATENCY_BOUNDS 25
extern const u64 latency_bounds_ns[NR_LATENCY_BOUNDS];

struct series {
	char *function;
	/* Not cumulative. The last is of the calls above every bound. */
	u64 buckets[NR_LATENCY_BOUNDS + 1];
	u64 sum_ns;
	/* The budget has stopped its tracing, so it counts no more. */
	bool dropped;
};

struct latencies {
	struct subscriber subscriber;
	const struct rule *rule;
	VEC(struct series *) series;
	/* Calls of the functions that there was no room for. */
	u64 nr_unlisted;
	/* Calls that have no duration, such as those that span a loss. */
	u64 nr_untimed;

	/* The rest belongs to one recorder. */
	const struct catalog *catalog;
	VEC(struct series *) by_function;
};

void latencies_init(struct latencies *latencies, const struct rule *rule);
/* Go on with the calls of the recorder that has @catalog, or of none. */
void latencies_follow(struct latencies *latencies,
		      const struct catalog *catalog);
void latencies_release(struct latencies *latencies);

#endif
