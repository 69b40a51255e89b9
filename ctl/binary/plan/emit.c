// SPDX-License-Identifier: GPL-2.0-or-later
/* From plans to the bytes of an arena. */
#include "ctl/binary/plan/stub.h"
#include "ctl/util/error.h"

#if defined(__x86_64__)
#define HOST_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define HOST_MACHINE EM_AARCH64
#else
#define HOST_MACHINE EM_NONE
#endif

/* Where one plan goes in the arena. */
struct place {
	const struct plan_set *set;
	struct xtrace_arena *arena;
	u32 group;
	u32 first_site;
	u32 first_detour;
	u32 stub_offset;
};

int plans_measure(const struct plan_set *set, struct xtrace_arena *arena)
{
	u64 nr_sites = 0, nr_detours = 0, size = 0, low = UINT64_MAX, high = 0;

	for (size_t i = 0; i < set->count; i++) {
		const struct plan *plan = set->plans[i];

		nr_sites += plan->nr_sites;
		nr_detours += plan->nr_detours;
		size += plan->stub_size;
		low = min(low, plan->stub->low);
		high = max(high, plan->stub->high);
	}
	if (nr_sites > XTRACE_MAX_DETOURS || nr_detours > XTRACE_MAX_DETOURS ||
	    size > INT32_MAX)
		return fail(
			-E2BIG,
			"%zu functions are too many to detour in one file; choose fewer",
			set->count);

	arena->header.nr_sleds = nr_sites;
	arena->header.nr_detours = nr_detours;
	arena->nr_groups = set->count;
	arena->stubs_size = size;
	arena->low = low + set->bias;
	arena->high = high + set->bias;
	return 0;
}

static u64 stub_address(const struct place *place, u64 offset)
{
	return place->arena->address + XTRACE_ARENA_STUBS + place->stub_offset +
	       offset;
}

static struct plan_modes modes_of(const struct place *place)
{
	const struct plan_set *set = place->set;
	struct plan_modes least = {};

	if (set->least)
		least = set->least[place->group];
	return (struct plan_modes){ max(least.entry, set->mode),
				    max(least.exit, set->mode) };
}

static bool emit_event(const struct place *place, const struct plan *plan,
		       const struct step *step, u8 *code)
{
	struct xtrace_event event =
		stub_event(plan, step, place->set->bias, modes_of(place));
	u32 size = plan->stub->isa->event_size(&event);
	u8 bytes[XTRACE_EVENT_MAX];

	event.index += place->first_site;
	/* A jump always follows, so there is a next step. */
	if (!size || size != step[1].offset - step->offset ||
	    size != xtrace_event_emit(place->arena, &event,
				      stub_address(place, step->offset), bytes))
		return false;
	memcpy(code, bytes, size);
	return true;
}

static bool emit_step(const struct place *place, const struct plan *plan,
		      const struct step *step)
{
	const struct plan_stub *stub = plan->stub;
	u8 *code = place->arena->stubs + place->stub_offset + step->offset;
	u64 to = step->target + place->set->bias;
	u32 tag = step->address + place->set->bias;

	if (step->kind == STEP_EVENT)
		return emit_event(place, plan, step, code);
	if (step->kind == STEP_TAG) {
		memcpy(code, &tag, sizeof(tag));
		return true;
	}
	if (step->to_step)
		to = stub_address(place,
				  stub->steps.items[step->target].offset);
	return stub->isa->write_step(step, stub_address(place, step->offset),
				     to, code);
}

static bool emit_plan(const struct place *place, const struct plan *plan)
{
	vec_for_each(step, &plan->stub->steps)
		if (!emit_step(place, plan, step))
			return false;

	for (u32 i = 0; i < plan->nr_detours; i++) {
		struct xtrace_detour *detour =
			&place->arena->detours[place->first_detour + i];
		const struct link *link = &plan->stub->links[i];
		u64 to = link->form == PATCH_SHORT ?
				 link->to + place->set->bias :
				 stub_address(place, link->to);

		*detour = plan->detours[i];
		detour->address += place->set->bias;
		detour->group = place->group;
		if (detour->kind != XTRACE_DETOUR_CHECK &&
		    !plan->stub->isa->write_patch(detour, link->form, to))
			return false;
	}
	return true;
}

static int compare_detours(const void *a, const void *b)
{
	const struct xtrace_detour *left = a, *right = b;

	return cmp_int(left->address, right->address);
}

static int emit_plans(const struct plan_set *set, struct xtrace_arena *arena)
{
	struct place place = { .set = set, .arena = arena };

	for (; place.group < set->count; place.group++) {
		const struct plan *plan = set->plans[place.group];

		if (plan->stub->isa->machine != HOST_MACHINE)
			return fail(-ENOEXEC,
				    "the file is for another machine");
		if (!emit_plan(&place, plan))
			return fail(
				-ERANGE,
				"stubs at %#" PRIx64
				" are out of reach of the function at %#" PRIx64,
				stub_address(&place, 0),
				plan->sites[0].address + set->bias);
		place.first_site += plan->nr_sites;
		place.first_detour += plan->nr_detours;
		place.stub_offset += plan->stub_size;
	}
	qsort(arena->detours, place.first_detour, sizeof(*arena->detours),
	      compare_detours);
	return 0;
}

int plans_emit(const struct plan_set *set, struct xtrace_arena *arena)
{
	int err;

	arena->stubs = xcalloc(arena->stubs_size, 1);
	arena->detours =
		xcalloc(arena->header.nr_detours, sizeof(*arena->detours));
	err = emit_plans(set, arena);
	if (err) {
		free(arena->stubs);
		free(arena->detours);
		arena->stubs = NULL;
		arena->detours = NULL;
	}
	return err;
}
