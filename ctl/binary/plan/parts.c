// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Compilers move a function's unlikely blocks away, into FDEs of their own. A
 * stripped file does not say whose such a cold part is, but its jumps do.
 *
 * Two FDEs are in one group if a jump between them cannot be a tail call. A
 * group's heads are the members that are entered as functions. With one head,
 * the group is a function. With more, they share code and none can be patched.
 */
#include "ctl/binary/plan/planner.h"

#define NO_MEMBER UINT32_MAX

struct member {
	/* Leads to the group's root. */
	u32 parent;
	/* The last FDE seen to jump to its start. */
	u32 jumper;
	/* The last FDE seen to jump to anywhere in it. */
	u32 visitor;
	/* Its start is reached by more than conditional jumps from one FDE. */
	bool is_tail_called;
	/* Something outside its group refers to its start. */
	bool is_referred_to;
	bool is_jumped_to_by_group;
	bool is_head;

	/* Only in a root. */
	u32 nr_heads;
	u32 head;
	u32 size;
};

struct grouping {
	struct planner *planner;
	struct fde *fdes;
	struct member *members;
	u32 count;
};

static struct member *group_of(const struct grouping *grouping, u32 index)
{
	struct member *members = grouping->members;

	while (members[index].parent != index) {
		members[index].parent = members[members[index].parent].parent;
		index = members[index].parent;
	}
	return &members[index];
}

static void unite(const struct grouping *grouping, u32 first, u32 second)
{
	u32 root = group_of(grouping, second)->parent;

	group_of(grouping, first)->parent = root;
}

/* The FDE that @crossing leads to, or NO_MEMBER if either end is no function's. */
static u32 destination(const struct grouping *grouping,
		       const struct crossing *crossing)
{
	const struct fde *fde =
		unwind_fde_at(&grouping->planner->unwind, crossing->target);

	if (!fde || fde->kind == FDE_FOREIGN ||
	    grouping->fdes[crossing->from].kind == FDE_FOREIGN)
		return NO_MEMBER;
	return fde - grouping->fdes;
}

/*
 * A block that cannot be reached has no code, but compilers still jump to it. At
 * the end of a cold part, that looks like a jump to the next function's.
 */
static bool leads_nowhere(const struct grouping *grouping,
			  const struct crossing *crossing, u32 to)
{
	const struct fde *fde = &grouping->fdes[to];

	return to && fde->kind == FDE_FRAGMENT &&
	       fde[-1].kind == FDE_FRAGMENT &&
	       fde_end(fde - 1) == crossing->target &&
	       (crossing->from == to - 1 ||
		crossing->from == grouping->members[to - 1].visitor);
}

static void note_crossing(const struct grouping *grouping,
			  const struct crossing *crossing, u32 to)
{
	const struct fde *fde = &grouping->fdes[to];
	struct member *member = &grouping->members[to];

	if (crossing->target != fde->address || fde->kind == FDE_FRAGMENT) {
		unite(grouping, crossing->from, to);
		return;
	}
	if (!crossing->conditional ||
	    (member->jumper != NO_MEMBER && member->jumper != crossing->from))
		member->is_tail_called = true;
	member->jumper = crossing->from;
}

/*
 * The cold part of a function without a frame looks like the target of a
 * conditional tail call. GCC puts cold parts first, whereas clang, which makes
 * such calls, puts a static function after its first user.
 */
static void adopt_frameless_parts(const struct grouping *grouping)
{
	for (u32 i = 0; i < grouping->count; i++) {
		struct member *member = &grouping->members[i];

		member->is_referred_to =
			text_marks(&grouping->planner->text,
				   grouping->fdes[i].address) &
			(MARK_ENTERED | MARK_TAKEN | MARK_POINTED);
		if (!member->is_referred_to && !member->is_tail_called &&
		    member->jumper != NO_MEMBER && member->jumper > i)
			unite(grouping, i, member->jumper);
	}
}

static void make_head(const struct grouping *grouping, u32 index)
{
	struct member *group = group_of(grouping, index);

	grouping->members[index].is_head = true;
	group->nr_heads++;
	group->head = index;
}

static void find_heads(const struct grouping *grouping)
{
	for (u32 i = 0; i < grouping->count; i++) {
		const struct member *member = &grouping->members[i];

		group_of(grouping, i)->size++;
		if (grouping->fdes[i].kind == FDE_CALLABLE &&
		    (member->is_referred_to || !member->is_jumped_to_by_group))
			make_head(grouping, i);
	}
	/* Nothing calls these, and their cold parts jump back into them. */
	for (u32 i = grouping->count; i--;)
		if (grouping->fdes[i].kind == FDE_CALLABLE &&
		    !group_of(grouping, i)->nr_heads)
			make_head(grouping, i);
}

static void form_groups(const struct grouping *grouping,
			const struct crossings *crossings)
{
	const struct text *text = &grouping->planner->text;
	u32 *destinations = xcalloc(crossings->count, sizeof(*destinations));

	for (size_t i = 0; i < crossings->count; i++) {
		destinations[i] = destination(grouping, &crossings->items[i]);
		if (destinations[i] == NO_MEMBER)
			text_mark(text, crossings->items[i].target,
				  MARK_ENTERED);
		else if (!leads_nowhere(grouping, &crossings->items[i],
					destinations[i]))
			grouping->members[destinations[i]].visitor =
				crossings->items[i].from;
	}
	for (size_t i = 0; i < crossings->count; i++) {
		const struct crossing *crossing = &crossings->items[i];

		if (destinations[i] != NO_MEMBER &&
		    !leads_nowhere(grouping, crossing, destinations[i]))
			note_crossing(grouping, crossing, destinations[i]);
	}
	adopt_frameless_parts(grouping);

	for (size_t i = 0; i < crossings->count; i++) {
		u32 from = crossings->items[i].from, to = destinations[i];

		if (to == NO_MEMBER)
			continue;
		if (group_of(grouping, from) == group_of(grouping, to))
			grouping->members[to].is_jumped_to_by_group = true;
		else
			grouping->members[to].is_referred_to = true;
	}
	find_heads(grouping);

	/* Where code is shared, each jump is another way in. */
	vec_for_each(crossing, crossings)
		if (group_of(grouping, crossing->from)->nr_heads > 1)
			text_mark(text, crossing->target, MARK_ENTERED);
	free(destinations);
}

/* Give each head a function, with room for its parts. */
static void add_functions(const struct grouping *grouping)
{
	struct planner *planner = grouping->planner;
	const struct plan_range *parts = planner->parts;

	for (u32 i = 0; i < grouping->count; i++) {
		const struct member *group = group_of(grouping, i);
		struct fde *fde = &grouping->fdes[i];

		if (!grouping->members[i].is_head)
			continue;
		fde->function = planner->functions.count;
		vec_push(&planner->functions,
			 (struct plan_function){ fde->address, fde->size, 0,
						 parts });
		parts += group->nr_heads == 1 ? group->size : 1;
		if (group->nr_heads > 1)
			fde->refusal = "it shares code with another function";
	}
}

static void add_parts(const struct grouping *grouping)
{
	struct planner *planner = grouping->planner;

	for (u32 i = 0; i < grouping->count; i++) {
		const struct member *group = group_of(grouping, i);
		struct fde *fde = &grouping->fdes[i];
		struct plan_function *function;
		size_t part;

		if (group->nr_heads == 1)
			fde->function = grouping->fdes[group->head].function;
		if (fde->function == NO_OWNER)
			continue;
		function = &planner->functions.items[fde->function];
		part = function->parts - planner->parts + function->nr_parts++;
		planner->parts[part] =
			(struct plan_range){ fde->address, fde->size };
		planner->part_fdes[part] = fde;
	}
}

void find_functions(struct planner *planner, const struct crossings *crossings)
{
	u32 count = planner->unwind.fdes.count;
	const struct grouping grouping = {
		.planner = planner,
		.fdes = planner->unwind.fdes.items,
		.members = xcalloc(count, sizeof(struct member)),
		.count = count,
	};

	for (u32 i = 0; i < count; i++) {
		grouping.members[i].parent = i;
		grouping.members[i].jumper = NO_MEMBER;
		grouping.members[i].visitor = NO_MEMBER;
	}
	form_groups(&grouping, crossings);

	planner->parts = xcalloc(count, sizeof(*planner->parts));
	planner->part_fdes = xcalloc(count, sizeof(struct fde *));
	add_functions(&grouping);
	add_parts(&grouping);
	free(grouping.members);
}
