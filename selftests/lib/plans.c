// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>

#include "selftests/lib/plans.h"

struct planned *planned_open(const char *path)
{
	struct planned *planned = xcalloc(1, sizeof(*planned));
	const struct plan_function **chosen;

	if (elf_file_open(open(path, O_RDONLY | O_CLOEXEC), &planned->file)) {
		free(planned);
		return NULL;
	}
	planned->planner = planner_open(&planned->file);
	planned->functions =
		planner_functions(planned->planner, &planned->count);
	planned->plans = xcalloc(planned->count, sizeof(*planned->plans));

	chosen = xcalloc(planned->count, sizeof(struct plan_function *));
	for (size_t i = 0; i < planned->count; i++)
		chosen[i] = &planned->functions[i];
	planner_plan(planned->planner, chosen, planned->count, planned->plans);
	free(chosen);

	for (size_t i = 0; i < planned->count; i++)
		if (!planned->plans[i].refusal)
			vec_push(&planned->covered, &planned->plans[i]);
	return planned;
}

void planned_close(struct planned *planned)
{
	for (size_t i = 0; i < planned->count; i++)
		plan_free(&planned->plans[i]);
	free(planned->plans);
	vec_free(&planned->covered);
	planner_close(planned->planner);
	elf_file_close(&planned->file);
	free(planned);
}
