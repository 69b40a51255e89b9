/* SPDX-License-Identifier: GPL-2.0-only */
/* What may truthfully be said about a generated history. */
#ifndef XTRACE_SELFTESTS_TOOLS_ORACLE_H
#define XTRACE_SELFTESTS_TOOLS_ORACLE_H

#include "selftests/lib/check.h"
#include "selftests/lib/history.h"

/* What the pairing pass has made of one call. */
struct claim {
	/* As it was closed, with the flags and the end of its bound. */
	struct call call;
	bool is_complete;
	/* Nothing shows how it ended, or how a callee did. */
	bool is_ambiguous;
	bool has_ambiguous_callee;
	/* The true time of the calls inside it that must not count as its own. */
	u64 callees_ns;
};

struct function_truth {
	u64 seen;
	/* A bit for each process that has such calls, and that has others. */
	u64 seen_in;
	u64 missed_in;
	/* The durations of its complete calls, and of all that might have been; sorted. */
	VEC(u64) complete;
	VEC(u64) population;
	/* The time inside its complete calls, and inside any. */
	u64 least_total_ns;
	u64 most_total_ns;
	u64 claimed_total_ns;
	u64 claimed_self_ns;
	/* The earliest entry of a call that is still running in the first process. */
	u64 running_since;
};

struct oracle {
	u64 seed;
	unsigned int features;
	struct history history;
	/* By call. */
	struct claim *claims;
	struct function_truth functions[HISTORY_FUNCTIONS];
};

#define VERIFY(oracle, condition, format, ...)                              \
	do {                                                                \
		if (!(condition))                                           \
			fail_test("seed %" PRIu64 ": not %s: " format,      \
				  (oracle)->seed, #condition, __VA_ARGS__); \
	} while (0)

/*
 * Make a history, whose features the seed chooses too. Pair its events, and check
 * each call that comes of that.
 */
void oracle_start(struct oracle *oracle, u64 seed, size_t steps);
void oracle_release(struct oracle *oracle);

/* Whether @ns is a function's @quantile, or if @is_bound is no more than that. */
bool quantile_is_true(const struct function_truth *truth, double quantile,
		      u64 ns, bool is_bound);

/* Play the history to top's table and to xtraced's metrics, and check both. */
void check_live(struct oracle *oracle);

static inline struct function_truth *oracle_function(struct oracle *oracle,
						     const char *name)
{
	return &oracle->functions[name[0] - 'a'];
}

/* Coverage counts only the processes that are known to call the function. */
static inline bool coverage_is_true(const struct function_truth *truth,
				    double coverage)
{
	return coverage < 1 || !(truth->seen_in & truth->missed_in);
}

static inline u64 true_duration(const struct true_call *call)
{
	return call->end - call->start;
}

#endif
