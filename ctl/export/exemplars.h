/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The slowest calls of a trace's functions, each with what it called. */
#ifndef XTRACE_EXPORT_EXEMPLARS_H
#define XTRACE_EXPORT_EXEMPLARS_H

#include "ctl/analysis/calls/stats.h"
#include "ctl/export/job.h"

/* The functions with the longest calls get this many, and a median one. */
#define EXEMPLAR_FUNCTIONS 200
#define EXEMPLAR_SLOWEST   5

enum piece_kind {
	PIECE_CALL,
	/* It left its thread's stack without an exit. */
	PIECE_LEFT,
	/* Neighbours that are too short to draw. */
	PIECE_SHORT_CALLS,
	PIECE_EVENT,
	/* The detail says why; a piece of faults counts them in @calls. */
	PIECE_BLOCKED,
	PIECE_RUNNABLE,
	PIECE_FAULTS,
	/* It has no duration, and is drawn only around its callees. */
	PIECE_TIMELESS,
};

struct piece {
	enum piece_kind kind;
	/* NO_FUNCTION for an event, and for short calls of several. */
	u32 function;
	u32 depth;
	u64 calls;
	/* From the exemplar's start. */
	u64 start;
	u64 end;
	/* Less than @end - @start only for short calls. */
	u64 busy_ns;
	/* Arguments, result or payload; may be NULL. */
	char *detail;
};

struct exemplar {
	/* How many calls were entered before it. */
	u64 number;
	u32 function;
	u32 process;
	u32 tid;
	bool is_median;
	u64 start;
	u64 duration;
	/* Callees shorter than this are merged. */
	u64 resolution;
	struct wait_sums waits;
	/* What was captured at it, inside it or around it; or NULL. */
	char *identity;
	/* Callers before their callees, starting with the call itself. */
	VEC(struct piece) pieces;

	/* While it is being collected. */
	VEC(size_t) open;
	u32 depth;
	u32 nr_events;
	u32 nr_waits;
	struct exemplar *outer;
};

/* All zeroes is an empty list. */
struct exemplars {
	VEC(struct exemplar) list;
};

/* Makes two passes. @stats are those of the whole trace. */
int exemplars_read(struct exemplars *exemplars, struct export_job *job,
		   const struct stats *stats);
void exemplars_release(struct exemplars *exemplars);

#endif
