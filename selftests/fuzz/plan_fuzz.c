// SPDX-License-Identifier: GPL-2.0-only
/* Whatever a file holds, its plans lie in its code and make a valid arena. */
#include "ctl/util/error.h"
#include "selftests/fuzz/fuzz.h"
#include "selftests/lib/plans.h"
#include "trampolines/detour.h"

#define SEED(name)                                       \
	extern const char name##_start[], name##_end[];  \
	asm(".pushsection .rodata\n" #name "_start:\n"   \
	    ".incbin \"" #name ".so\"\n" #name "_end:\n" \
	    ".popsection")

SEED(x86_64);
SEED(aarch64);

void fuzz_set_up(void)
{
	fuzz_add_seed(x86_64_start,
		      (uintptr_t)x86_64_end - (uintptr_t)x86_64_start);
	fuzz_add_seed(aarch64_start,
		      (uintptr_t)aarch64_end - (uintptr_t)aarch64_start);
}

static void check_plan(const struct planned *planned, size_t index)
{
	const struct plan_function *function = &planned->functions[index];
	const struct plan *plan = &planned->plans[index];
	struct plan_sites exits;
	const char *doubt = planner_exits(planned->planner, function, &exits);
	u32 nr_entries = 0, nr_exits = 0;

	assert(planner_function_at(planned->planner, function->address) ==
	       function);
	vec_for_each(site, &exits)
		nr_exits += site->kind != PLAN_LOOP;
	vec_free(&exits);
	if (plan->refusal)
		return;

	assert(!doubt && plan->nr_sites == 1 + nr_exits);
	for (u32 i = 0; i < plan->nr_detours; i++) {
		const struct xtrace_detour *detour = &plan->detours[i];

		assert(elf_file_has_code(&planned->file, detour->address, 1));
		nr_entries += detour->kind == XTRACE_DETOUR_ENTRY;
	}
	assert(nr_entries);
}

static void check_arena(const struct planned *planned)
{
	const struct plan_set set = { planned->covered.items,
				      planned->covered.count, 1 << 24,
				      .mode = XTRACE_MODE_VALUES };
	struct xtrace_arena arena = {};

	assert(!plans_measure(&set, &arena));
	if (plans_emit(&set, &arena)) {
		error_take_last();
		return;
	}
	assert(xtrace_detours_valid(&arena));
	free(arena.stubs);
	free(arena.detours);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct planned *planned = planned_open(fuzz_file(data, size));

	if (!planned)
		return 0;
	for (size_t i = 0; i < planned->count; i++)
		check_plan(planned, i);
	if (planned->covered.count)
		check_arena(planned);
	planned_close(planned);
	return 0;
}
