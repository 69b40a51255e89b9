/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A shortcut for the pairing pass, most of which can run on another thread.
 *
 * Nearly all of a trace is *plain trees*: a call and the calls inside it, all timed,
 * well nested and with no other event among theirs. Their figures follow from their
 * own events. fold_batch() finds them and works those out. The pass then closes
 * their calls at one go, unless its state would have had a say in any of them. It
 * takes all other events one by one, so the result is the same.
 */
#ifndef XTRACE_ANALYSIS_CALLS_FOLD_H
#define XTRACE_ANALYSIS_CALLS_FOLD_H

#include "ctl/analysis/calls/calls.h"

struct plain_tree {
	/* The index of its entry in the batch. */
	u32 first_event;
	/* Its calls, in the order in which they close. The last is its root. */
	u32 first_call;
	u32 last_call;
};

/* All zeroes is a new one. */
struct fold {
	VEC(struct plain_call) calls;
	/* Only those that are in no other. */
	VEC(struct plain_tree) trees;
};

/*
 * @counted has a word for each function of the catalog. It may hold anything, and is
 * only scratch space.
 */
void fold_batch(struct fold *fold, const struct batch *batch, u32 *counted);
void fold_release(struct fold *fold);

/* As calls_feed(), for a pass whose ops are flat. */
void calls_feed_folded(struct calls *calls, const struct batch *batch,
		       const struct fold *fold);

#endif
