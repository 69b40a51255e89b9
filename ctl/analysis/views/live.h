/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Per-function figures of a running attachment, interval by interval. */
#ifndef XTRACE_ANALYSIS_VIEWS_LIVE_H
#define XTRACE_ANALYSIS_VIEWS_LIVE_H

#include "ctl/analysis/calls/latency.h"
#include "ctl/util/units.h"

enum live_column {
	LIVE_RATE,
	LIVE_SELF,
	LIVE_TOTAL,
	LIVE_P50,
	LIVE_P99,
	LIVE_MAX,
	/* The age of its oldest call that has not ended. */
	LIVE_RUNNING,
	LIVE_NAME,
	NR_LIVE_COLUMNS,
};

/* For --sort. */
extern const char *const live_column_names[NR_LIVE_COLUMNS];

/* A call counts in the interval in which it ends, with all of its time. */
struct live_row {
	u32 function;
	u64 calls;
	/* Those of them that were only counted. */
	u64 counted;
	/* The share of the time that the figures cover, and the exact rate. */
	double coverage;
	double rate;
	u64 figures[LIVE_NAME];
	enum certainty certainties[LIVE_NAME];
};

struct live_view {
	enum live_column order;
	bool reversed;
	/* Since the start, rather than in the last interval. */
	bool cumulative;
	/* Part of a name, in either case, or a glob. */
	char filter[64];
};

struct live_coverage {
	double share;
	double rate;
};

struct live_period {
	struct stats stats;
	u64 ns;
	/* As measured when it ended. */
	VEC(struct live_coverage) functions;
};

struct live {
	/* When the current period began. */
	u64 start;
	/* A call that is older may have ended unseen. */
	u64 last_loss;
	struct live_period current;
	struct live_period last;
	struct live_period all;
	/* Of @current, and since the start. */
	struct coverage recent;
	struct coverage overall;
	/* By function: the age of its oldest open call when @last ended. */
	VEC(u64) running;
	VEC(struct live_row) rows;
	/* Set by the owner, from its struct recorder_status. */
	u32 nr_dropped;
	struct overhead overhead;
	struct overhead average_overhead;
};

/* Begin the first interval of a zeroed one, which may have been fed already. */
void live_start(struct live *live, const struct catalog *catalog, u64 time);
/* It is fed from a pairing pass: its events, gaps, closed calls and the rest. */
void live_add_events(struct live *live, const struct batch *batch);
void live_add_gap(struct live *live, const struct event *event,
		  const struct gap *gap);
void live_add_other(struct live *live, const struct event *event);
void live_add_call(struct live *live, const struct call *call);
/* End the interval at @time, up to which @calls has paired every event. */
void live_advance(struct live *live, struct calls *calls, u64 time);
/* Fill live->rows. */
void live_arrange(struct live *live, const struct catalog *catalog,
		  const struct live_view *view);
void live_release(struct live *live);

static inline const struct live_period *
live_period(const struct live *live, const struct live_view *view)
{
	return view->cumulative ? &live->all : &live->last;
}

/* @count in @ns, as a whole number a second. */
u64 per_second(u64 count, u64 ns);

#endif
