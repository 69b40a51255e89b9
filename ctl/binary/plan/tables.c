// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Where a function's indirect jumps may lead. Tables seldom state their length,
 * so each is read until an entry makes no sense. Reading too far only pins too
 * much; reading too little leaves code that nothing reaches, and so a doubt.
 */
#include "ctl/binary/plan/body.h"

/* How many entries are read for one function, besides some for each instruction. */
#define BASE_BUDGET	4096
#define BUDGET_PER_INSN 64
#define MAX_BLOCK	64

static const char unknown_targets[] = "it computes where to jump";

struct search {
	struct body *body;
	size_t budget;
	const char *doubt;
	bool found_table;
	bool has_unexplained_sum;
	/* The depths at which jumps are left unexplained. */
	s32 depths[8];
	size_t nr_depths;
};

enum destination {
	TO_NONSENSE,
	TO_OWN_CODE,
	TO_ELSEWHERE,
	/* A case that cannot happen, or that never returns. */
	TO_DEAD_END,
};

static u64 read_entry(const struct jump_table *table, const u8 *bytes)
{
	unsigned int unused = 64 - 8 * table->entry_size;
	u64 value = 0;

	memcpy(&value, bytes, table->entry_size);
	if (table->is_signed)
		value = (s64)(value << unused) >> unused;
	return table->base + (value << table->shift);
}

static enum destination follow_entry(struct search *search, u64 target)
{
	struct body *body = search->body;
	const struct planner *planner = body->planner;
	u32 index = body_find(body, target);
	const struct fde *fde;

	if (index != NO_NODE) {
		body_add_root(body, index);
		return TO_OWN_CODE;
	}
	fde = unwind_fde_at(&planner->unwind, target);
	if (!fde)
		return planner_function_at(planner, target - 1) ==
				       body->function ?
			       TO_DEAD_END :
			       TO_NONSENSE;
	/* A table is a guess, which is not enough to make this a part. */
	if (fde->kind == FDE_FRAGMENT &&
	    (fde->function == NO_OWNER || fde->address == target)) {
		if (fde->leaves)
			search->doubt = "a jump table leads out of it";
		return TO_DEAD_END;
	}
	return fde->address == target ? TO_ELSEWHERE : TO_NONSENSE;
}

/* Returns a bit for each enum destination that the table has. */
static u32 follow_table(struct search *search, const struct jump_table *table)
{
	size_t size, count;
	const u8 *bytes =
		text_at(&search->body->planner->text, table->address, &size);
	u32 seen = 0;

	count = min(size / table->entry_size, table->count ?: SIZE_MAX);
	for (size_t i = 0; i < count && !(seen & BIT(TO_NONSENSE)); i++) {
		if (!search->budget) {
			search->doubt = unknown_targets;
			break;
		}
		search->budget--;
		seen |= BIT(follow_entry(
			search,
			read_entry(table, bytes + i * table->entry_size)));
	}
	if (seen & BIT(TO_OWN_CODE))
		search->found_table = true;
	return seen;
}

/* Where the straight code that ends at @index starts. */
static u32 block_start(const struct body *body, u32 index)
{
	const struct node *nodes = body->nodes.items;

	for (int left = MAX_BLOCK; left && index && nodes[index - 1].falls &&
				   nodes[index].first_source == NO_NODE;
	     left--)
		index--;
	return index;
}

static void leave_unexplained(struct search *search, s32 depth)
{
	for (size_t i = 0; i < search->nr_depths; i++)
		if (search->depths[i] == depth)
			return;
	if (search->nr_depths == ARRAY_SIZE(search->depths))
		search->doubt = unknown_targets;
	else
		search->depths[search->nr_depths++] = depth;
}

static void follow_jump(struct search *search, u32 index)
{
	struct body *body = search->body;
	const struct insn *insns = body->insns.items;
	struct node *node = &body->nodes.items[index];
	struct jump_table table = {};
	enum jump_kind kind = body->planner->isa->find_table(
		insns, insns + block_start(body, index), insns + index, &table);
	u32 seen = kind == JUMP_BY_TABLE ? follow_table(search, &table) : 0;

	if (seen & BIT(TO_OWN_CODE)) {
		node->stays_inside = !(seen & BIT(TO_ELSEWHERE));
		return;
	}
	/* A table of whole addresses may be one of functions. */
	if (kind == JUMP_TO_SUM || table.base)
		search->has_unexplained_sum = true;
	/* With no frame it is taken for a tail call, and its record will tell. */
	if (node->depth)
		leave_unexplained(search, node->depth);
}

static void guess_tables(struct search *search)
{
	const struct planner *planner = search->body->planner;
	struct jump_table table;

	vec_for_each(insn, &search->body->insns) {
		if (!(insn->flags & INSN_TAKES) ||
		    text_section_at(&planner->text, insn->target))
			continue;
		planner->isa->guess_table(insn->target, &table);
		follow_table(search, &table);
	}
}

/* A jump can land only where the frame is the same. */
static void pin_unexplained(const struct search *search)
{
	for (size_t i = 0; i < search->nr_depths; i++)
		vec_for_each(node, &search->body->nodes)
			if (node->depth == search->depths[i])
				node->pinned = true;
}

static bool takes_own_label(const struct body *body)
{
	for (u32 i = 0; i < body->nodes.count; i++)
		if (i != body->entry && body->nodes.items[i].marks & MARK_TAKEN)
			return true;
	return false;
}

const char *body_follow_indirect_jumps(struct body *body)
{
	struct search search = {
		.body = body,
		.budget = BASE_BUDGET + BUDGET_PER_INSN * body->insns.count,
	};
	bool explained = true;

	for (u32 i = 0; i < body->insns.count; i++) {
		if (body->insns.items[i].flow != FLOW_INDIRECT)
			continue;
		follow_jump(&search, i);
		explained &= body->nodes.items[i].stays_inside;
	}
	/* The address of a table can travel far, even by way of the stack. */
	if (!explained && body->planner->isa->guess_table)
		guess_tables(&search);
	pin_unexplained(&search);
	body->has_labels |= search.found_table;

	if (search.has_unexplained_sum &&
	    (!search.found_table || takes_own_label(body)))
		return unknown_targets;
	return search.doubt;
}
