/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cause of each stall, and the groups of stalls that share one. */
#ifndef XTRACE_ANALYSIS_FINDING_GROUPS_H
#define XTRACE_ANALYSIS_FINDING_GROUPS_H

#include "ctl/analysis/finding/stalls.h"

/* What one thread of a chain mostly did. */
struct link {
	const struct account *account;
	enum share state;
	/* For SHARE_BLOCKED: the main sleep. */
	const struct part *sleep;
	/* What ordinary calls do too is to be left out. */
	bool is_call;
};

struct verdict {
	const struct stall *stall;
	u64 excess_ns;
	u64 shares[NR_SHARES];
	/* The stalled thread, and those that it waited for. The last is the cause. */
	struct link links[MAX_CHAIN];
	u32 nr_links;
	bool is_deadlock;
};

/* Where the time of one or more links went. All zeroes is an empty one. */
struct tally {
	/* By traced calls, and by backtraces. */
	struct weights weights[NR_EVIDENCES];
	/* Samples, and sleeps that have a backtrace at several samples each. */
	u64 nr_observed;
};

struct group {
	/* The worst first. */
	VEC(struct verdict) verdicts;
	/* Of their last links. */
	struct tally tally;
	/* By each evidence: the path that held nearly all of the first one's time. */
	u32 anchors[NR_EVIDENCES];
	/* The path that holds most of all their time. */
	u32 path;
};

struct groups {
	const struct stalls *stalls;
	struct paths *paths;
	VEC(struct group) list;
	/* Stalls that are in no group. */
	u64 nr_by_tracing;
	u64 nr_left_over;
};

void groups_gather(struct groups *groups, const struct stalls *stalls,
		   struct paths *paths);
void groups_release(struct groups *groups);

/* Leaves @from empty. */
void group_absorb(const struct groups *groups, struct group *into,
		  struct group *from);
/* Whether the cause that @waiters waited for is that of the stalls of @own. */
bool group_waits_for(const struct groups *groups, const struct group *waiters,
		     const struct group *own);

struct link link_of(const struct groups *groups, const struct account *account);
/* Whether @part is of what @link mostly did. */
bool link_has_part(const struct link *link, const struct part *part);

void tally_add(struct tally *tally, const struct groups *groups,
	       const struct link *link);
/* The longest path that most of the time was in, and the @evidence for that. */
u32 tally_path(const struct tally *tally, const struct paths *paths,
	       enum evidence *evidence);
void tally_release(struct tally *tally);

static inline const struct link *verdict_cause(const struct verdict *verdict)
{
	return &verdict->links[verdict->nr_links - 1];
}

#endif
