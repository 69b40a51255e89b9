/* SPDX-License-Identifier: GPL-2.0-only */
/* Seeded call histories, with the truth about their calls. */
#ifndef XTRACE_SELFTESTS_UNIT_HISTORY_H
#define XTRACE_SELFTESTS_UNIT_HISTORY_H

#include "ctl/analysis/calls/stats.h"
#include "selftests/lib/synth.h"

#define HISTORY_FUNCTIONS 12
#define HISTORY_THREADS	  3
#define HISTORY_CPUS	  4
#define NO_CALL		  UINT32_MAX

enum history_feature {
	WITH_UNWINDS = BIT(0),
	WITH_LOSSES = BIT(1),
	WITH_DATA = BIT(2),
	/* Tail calls to untraced code that is not followed. */
	WITH_UNSEEN_TAILS = BIT(3),
	WITH_COUNTING = BIT(4),
	WITH_SHEDDING = BIT(5),
	WITH_DROPS = BIT(6),
	WITH_THREAD_ENDS = BIT(7),
	WITH_FORKS = BIT(8),
	WITH_FIBERS = BIT(9),
	/* Each entry's argument is its index among the true calls. */
	WITH_NUMBERS = BIT(10),
};

enum fate {
	FATE_RUNNING,
	FATE_RETURNED,
	FATE_UNWOUND,
};

struct true_call {
	u32 function;
	u32 process;
	/* On the same stack, or NO_CALL. */
	u32 caller;
	enum fate fate;
	u64 start;
	/* For one that is running, its process's end. */
	u64 end;
	u64 self_ns;
	/* The time of its entry in the trace, or 0 if that is not there. */
	u64 seen;
	/* That entry has its true time. */
	bool is_timed;
	/* Its events are all recorded and timed, and nothing casts doubt on that. */
	bool is_whole;
	/* It ended in untraced code, without an event. */
	bool ends_unseen;
	/* Its thread went to another stack meanwhile, at a time that no event tells. */
	bool saw_switch;
};

struct history {
	struct synth *synth;
	/* All events, in time order. */
	struct batch events;
	/* What happened, in the order of the entries. */
	VEC(struct true_call) calls;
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
