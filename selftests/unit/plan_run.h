/* SPDX-License-Identifier: GPL-2.0-only */
/* Running planned functions in the test itself, with the real trampolines. */
#ifndef SELFTESTS_UNIT_PLAN_RUN_H
#define SELFTESTS_UNIT_PLAN_RUN_H

#include "selftests/lib/plans.h"

/* Functions are called with each number below this, and a pointer to a counter. */
#define NR_INPUTS 4

/*
 * Load the library at @path, and call its functions at @addresses before and after
 * patching all that has a plan. Fails unless they do the same, and each call
 * records one entry and one closing event, at the same stack pointer.
 */
void run_planned(const struct planned *planned, const char *path,
		 enum xtrace_mode mode, const u64 *addresses, size_t count);

#endif
