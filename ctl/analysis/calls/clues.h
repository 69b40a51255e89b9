/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What tells a call from others of its function: a value for each expression. */
#ifndef XTRACE_ANALYSIS_CALLS_CLUES_H
#define XTRACE_ANALYSIS_CALLS_CLUES_H
#include "ctl/trace/captured.h"

struct call;

struct clue {
	/* How long the call took in which it was captured. */
	u64 ns;
	struct captured *value;
};

/* All zeroes is an empty one. */
struct clues {
	VEC(struct clue) list;
};

/* Copy @value, unless its expression has one from a call as long as @ns. */
void clues_offer(struct clues *clues, const struct captured *value, u64 ns);
void clues_merge(struct clues *clues, const struct clues *from);
/* NULL if it has none. */
const struct captured *clues_find(const struct clues *clues, u32 label);
/* "EXPR=value, ...", safe to print and for the caller to free; NULL if it is empty. */
char *clues_text(const struct catalog *catalog, const struct clues *clues);
void clues_release(struct clues *clues);

/*
 * Up to its close(): add the values of @call, then those of the longest calls that
 * have ended inside it, and then those of the calls around it.
 */
void call_identify(const struct call *call, struct clues *clues);

#endif
