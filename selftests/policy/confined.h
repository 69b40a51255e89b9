/* SPDX-License-Identifier: GPL-2.0-only */
/* Tracing a confined program in every way: each backend, with sleds and detours. */
#ifndef XTRACE_SELFTESTS_POLICY_CONFINED_H
#define XTRACE_SELFTESTS_POLICY_CONFINED_H

#include "selftests/lib/process.h"

/* Labels for /proc/self/attr/exec. NULL stands for the test's own. */
struct labels {
	const char *tracer;
	const char *target;
};

struct process *start_labelled(const char *label, const char *const argv[]);

/* These fail the test. A denial must say @why, and leave the target as it was. */
void expect_traced(struct labels labels);
void expect_denied(struct labels labels, const char *why);

#endif
