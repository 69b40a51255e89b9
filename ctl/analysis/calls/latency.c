// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/latency.h"

struct latency latency_at(const struct function_stats *stats, double quantile)
{
	const struct histogram *durations = &stats->durations;
	u64 missing = stats->missing;
	u64 rank = quantile_rank(durations->count + missing, quantile), least;

	/* The rank among the known, if all the missing calls were the shortest. */
	if (rank <= missing || !durations->count)
		return (struct latency){};
	least = histogram_at_rank(durations, rank - missing);
	if (!missing)
		return (struct latency){ least, LATENCY_KNOWN };

	if (rank > durations->count ||
	    (double)histogram_at_rank(durations, rank) >
		    (double)least * (1 + LATENCY_TOLERANCE))
		return (struct latency){ least, LATENCY_AT_LEAST };
	return (struct latency){ histogram_quantile(durations, quantile),
				 LATENCY_KNOWN };
}

struct pretty pretty_latency(struct latency latency)
{
	if (latency.certainty == LATENCY_UNKNOWN)
		return (struct pretty){ "-" };
	return pretty_at_least(latency.ns,
			       latency.certainty == LATENCY_AT_LEAST);
}

void latency_to_json(json_t *object, const char *key, struct latency latency)
{
	json_set(object, key,
		 latency.certainty == LATENCY_KNOWN ? json_u64(latency.ns) :
						      json_null());
	if (latency.certainty != LATENCY_AT_LEAST)
		return;
	if (!json_object_get(object, "at_least"))
		json_set(object, "at_least", json_object());
	json_set_u64(json_object_get(object, "at_least"), key, latency.ns);
}
