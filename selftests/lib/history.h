/* SPDX-License-Identifier: GPL-2.0-only */
/* Seeded call histories, with what pairing must make of them. */
#ifndef XTRACE_SELFTESTS_UNIT_HISTORY_H
#define XTRACE_SELFTESTS_UNIT_HISTORY_H

#include "ctl/analysis/calls/stats.h"
#include "selftests/lib/synth.h"

#define HISTORY_FUNCTIONS 12

enum history_feature {
	WITH_UNWINDS = BIT(0),
	WITH_LOSSES = BIT(1),
	WITH_DATA = BIT(2),
};

struct history {
	struct synth *synth;
	/* All events, in time order. */
	struct batch events;
	/* What happened. Times are known only without unwinds and losses. */
	struct function_stats truth[HISTORY_FUNCTIONS];
	u64 lost;
	u64 random;
};

/* Threads that recurse, tail-call and move between CPUs, for about @steps. */
void history_make(struct history *history, u64 seed, size_t steps,
		  unsigned int features);
u64 history_random(struct history *history, u64 limit);

/* Hand out the events in rounds of up to @most, with a batch for each CPU. */
void history_play(struct history *history, size_t most,
		  void (*put)(void *context, const struct round *round),
		  void *context);
void history_save(struct history *history, const char *path, u64 max_size);
/* The same, but every other round is encoded in a lane for each CPU. */
void history_save_in_lanes(struct history *history, const char *path,
			   u64 max_size, size_t most);
/* Make it a history that no program could have: its truth no longer holds. */
void history_scramble(struct history *history);
void history_release(struct history *history);

/* Whether they are the same event, with the same data. */
bool events_equal(const struct batch *left, const struct event *a,
		  const struct batch *right, const struct event *b);
/* The figures of a trace that must open. */
void stats_of_file(struct stats *stats, const char *path);

#endif
