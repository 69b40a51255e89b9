/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which of a function's instructions are patched, and which its stub copies.
 *
 * An instruction is *covered* if only its copy ever runs: either it is patched,
 * or everything that leads to it is covered. An exit is covered, so that the
 * stub can record an event before it. Failing that, the exit and a few
 * instructions before it run in place, as its *suffix*. Everything that leads into
 * a suffix is covered, and records the event on the way.
 *
 * The entry event is recorded at the first patch on each path from the start.
 * What runs before that is the *prefix*. Every loop back to the prefix or to such
 * a patch must be covered too, so that it can be sent past the event.
 */
#ifndef XTRACE_BINARY_PLAN_LAYOUT_H
#define XTRACE_BINARY_PLAN_LAYOUT_H

#include "ctl/binary/plan/padding.h"

enum role {
	ROLE_PATCHED = BIT(0),
	ROLE_COPIED = BIT(1),
	ROLE_COVERED = BIT(2),
	ROLE_PREFIX = BIT(3),
	/* Its patch leads to the entry event. */
	ROLE_OPENS = BIT(4),
	ROLE_SUFFIX = BIT(5),
	/* The search is in the middle of it. */
	ROLE_BUSY = BIT(6),
};

/* What becomes of one instruction. */
struct choice {
	u8 roles;
	/* If it is patched. */
	u8 form;
	u8 size;
	/* From the end of a short jump to its island. */
	s8 island;
	/* If it opens. */
	u32 depth;
};

/* How much had been chosen and claimed at some moment. */
struct savepoint {
	size_t nr_changes;
	size_t nr_claims;
};

struct change {
	u32 index;
	u8 roles;
};

struct layout {
	const struct body *body;
	const struct padding *padding;
	/* One for each instruction. */
	struct choice *choices;
	bool whole_arguments;

	/* Enough to undo any choice, newest last. */
	VEC(struct change) changes;
	VEC(struct claim) claims;
	struct savepoint before_entry;
	/* How many more instructions the present attempt may look at. */
	u32 budget;
};

void layout_init(struct layout *layout, const struct body *body,
		 const struct padding *padding);
void layout_free(struct layout *layout);

/*
 * Islands are scarce, so neighbours take each of these steps before any takes the
 * next. Those that can fail return why, with all of their padding given back.
 */

/* Cover the exits that need no island. */
void layout_begin(struct layout *layout);
/* Cover the others, and open the entry in the cheapest way. */
const char *layout_complete(struct layout *layout);
/* Spend more, if that makes the arguments whole. */
const char *layout_improve(struct layout *layout);

/* Once all neighbours are laid out: take back what only the entry needs. */
void layout_close_entry(struct layout *layout);

/* stub.c: write @plan from a complete layout. */
void layout_to_plan(const struct layout *layout, struct plan *plan);

#endif
