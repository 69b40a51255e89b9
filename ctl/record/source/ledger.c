// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/source/tracee.h"

static bool overlap(const struct xtrace_arena_header *a,
		    const struct xtrace_arena_header *b)
{
	return a->first_number < (u64)b->first_number + b->nr_sleds &&
	       b->first_number < (u64)a->first_number + a->nr_sleds;
}

static struct numbering *find(const struct ledger *ledger,
			      const struct xtrace_arena_header *header)
{
	vec_for_each(numbering, &ledger->all)
		if (!memcmp(&numbering->header, header, sizeof(*header)))
			return numbering;
	return NULL;
}

bool ledger_admit(struct ledger *ledger,
		  const struct xtrace_arena_header *header)
{
	u64 end = (u64)header->first_number + header->nr_sleds;

	if (find(ledger, header))
		return true;
	vec_for_each(numbering, &ledger->all)
		if (overlap(&numbering->header, header))
			return false;
	if (end > XTRACE_MAX_SLEDS)
		return false;
	vec_push(&ledger->all, (struct numbering){ .header = *header });
	ledger->next_number = max(ledger->next_number, (u32)end);
	return true;
}

/* A number stays unique in an address space, too. */
static bool is_unused(const struct arenas *arenas,
		      const struct xtrace_arena_header *header)
{
	vec_for_each(known, &arenas->known)
		if (overlap(&known->header, header))
			return false;
	return true;
}

u32 ledger_choose(const struct ledger *ledger, const struct arenas *others,
		  const struct xtrace_arena_header *header)
{
	vec_for_each(numbering, &ledger->all)
		if (arenas_are_alike(&numbering->header, header) &&
		    is_unused(others, &numbering->header))
			return numbering->header.first_number;
	return max(ledger->next_number, others->next_number);
}

static void appoint(struct numbering *numbering, struct tracee *tracee)
{
	if (numbering->explainer)
		numbering->explainer->nr_arenas_to_explain--;
	numbering->explainer = tracee;
	if (tracee)
		tracee->nr_arenas_to_explain++;
}

void ledger_enter(struct ledger *ledger, struct tracee *tracee,
		  const struct xtrace_arena_header *header)
{
	struct numbering *numbering = find(ledger, header);

	vec_push(&tracee->numberings, numbering - ledger->all.items);
	if (!numbering->explainer)
		appoint(numbering, tracee);
}

bool ledger_relieve(struct ledger *ledger, struct tracee *tracee)
{
	u32 before = tracee->nr_arenas_to_explain;

	vec_for_each(index, &tracee->numberings)
		if (ledger->all.items[*index].explainer->is_retired)
			appoint(&ledger->all.items[*index], tracee);
	return tracee->nr_arenas_to_explain != before;
}

struct tracee *ledger_explainer(const struct ledger *ledger, u32 number)
{
	vec_for_each(numbering, &ledger->all)
		if (number - numbering->header.first_number <
		    numbering->header.nr_sleds)
			return numbering->explainer;
	return NULL;
}

struct tracee *ledger_explainer_of(const struct ledger *ledger,
				   const struct xtrace_arena_header *header)
{
	const struct numbering *numbering = find(ledger, header);

	return numbering ? numbering->explainer : NULL;
}

void ledger_release(struct ledger *ledger)
{
	vec_for_each(numbering, &ledger->all)
		appoint(numbering, NULL);
	vec_free(&ledger->all);
}
