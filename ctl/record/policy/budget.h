/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Estimating what tracing costs the targets, and choosing what to drop when that
 * is too much. The estimate is the events' calibrated cost over the CPU time
 * that the targets would have used without it.
 */
#ifndef XTRACE_RECORD_POLICY_BUDGET_H
#define XTRACE_RECORD_POLICY_BUDGET_H

#include "ctl/record/drain/drain.h"
#include "ctl/record/source/tracee.h"

/* One function's share of a period. */
struct function_load {
	u32 events;
	/* Its entries less its exits; the times of its exits less its entries'. */
	s32 open;
	s64 ns;
};

struct budget {
	struct subscriber subscriber;
	struct record_context *context;
	/* Where this period began. */
	u64 start_ns;
	u64 cpu_ns;
	u64 events;
	VEC(struct function_load) loads;

	/* As a fraction, over the last period. */
	double estimate;
	double all_cost_ns;
	double all_cpu_ns;
	u32 nr_dropped;
	bool warned;
};

typedef void budget_drop_t(void *context, u32 function);

/* With a limit, it subscribes to @pairing. */
void budget_init(struct budget *budget, struct record_context *context,
		 struct pairing *pairing);

/*
 * End the period if it is long enough to judge. @cpu_ns and @events, which
 * includes those lost, are running totals. Returns whether @drop was called.
 */
bool budget_review(struct budget *budget, u64 cpu_ns, u64 events,
		   budget_drop_t *drop, void *context);
/* The estimate over all periods. */
double budget_average(const struct budget *budget);
/* Begin a period now, leaving out what has happened since the last. */
void budget_restart(struct budget *budget, u64 cpu_ns, u64 events);
void budget_release(struct budget *budget);

#endif
