/* SPDX-License-Identifier: GPL-2.0-only */
/* A file with every function planned. */
#ifndef SELFTESTS_LIB_PLANS_H
#define SELFTESTS_LIB_PLANS_H

#include "ctl/binary/plan/plan.h"

struct planned {
	struct elf_file file;
	struct planner *planner;
	size_t count;
	const struct plan_function *functions;
	/* One for each function. */
	struct plan *plans;
	/* Those that are not refused. */
	VEC(const struct plan *) covered;
};

/* NULL if @path is no ELF file. */
struct planned *planned_open(const char *path);
void planned_close(struct planned *planned);

#endif
