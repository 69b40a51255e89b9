/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The site numbers of rings that processes share. A number must mean the same in all
 * of them, so arenas that are made from one plan have the same numbers, and all other
 * arenas have other ones.
 *
 * One of the tracees that have such an arena is its *explainer*, and says what its
 * records mean. Its children may write them after it has closed, so it is *retired*
 * instead of freed, until another tracee relieves it.
 */
#ifndef XTRACE_RECORD_SOURCE_LEDGER_H
#define XTRACE_RECORD_SOURCE_LEDGER_H

#include "ctl/process/arenas.h"

struct tracee;

struct numbering {
	struct xtrace_arena_header header;
	/* NULL while the numbers are only reserved. */
	struct tracee *explainer;
};

/* All zeroes is a new one. */
struct ledger {
	VEC(struct numbering) all;
	u32 next_number;
};

/* Whether an arena that a process has already can keep its numbers. Reserves them. */
bool ledger_admit(struct ledger *ledger,
		  const struct xtrace_arena_header *header);
/* The first number for a new arena, in a process that has @others. */
u32 ledger_choose(const struct ledger *ledger, const struct arenas *others,
		  const struct xtrace_arena_header *header);
/* @tracee has registered an arena that was admitted. */
void ledger_enter(struct ledger *ledger, struct tracee *tracee,
		  const struct xtrace_arena_header *header);
/* Have @tracee explain what it can for retired ones. Returns whether there was any. */
bool ledger_relieve(struct ledger *ledger, struct tracee *tracee);

/* These return NULL if there is none. */
struct tracee *ledger_explainer(const struct ledger *ledger, u32 number);
struct tracee *ledger_explainer_of(const struct ledger *ledger,
				   const struct xtrace_arena_header *header);
void ledger_release(struct ledger *ledger);

#endif
