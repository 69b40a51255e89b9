/* SPDX-License-Identifier: GPL-2.0-only */
/* The rounds of torture_test. Each checks its own outcome, or fails the test. */
#ifndef XTRACE_SELFTESTS_DEVICE_TORTURE_H
#define XTRACE_SELFTESTS_DEVICE_TORTURE_H

#include "selftests/device/tracer.h"

/* Spinners that rest this long seldom fill a ring. */
#define REST_US 10000

struct torture {
	/* Alive, at rest and unattached between rounds. */
	struct puppet *puppet;
	/* Of the current round. */
	enum xtrace_protocol protocol;
	unsigned int seed;
	/* The most patch cycles that one round makes. */
	unsigned int round_cycles;

	/* Times that sleds were switched on and off under running threads. */
	unsigned long cycles;
	/* The same for detours. */
	unsigned long detour_cycles;
	/* Counts that were compared exactly, and those that losses widened. */
	unsigned long exact_counts;
	unsigned long bounded_counts;
	unsigned long failed_allocations;
};

/* From 0 to @limit - 1. */
unsigned int torture_random(struct torture *torture, unsigned int limit);
void torture_replace_puppet(struct torture *torture);
/* @tracer, now detached, must have seen or lost @calls calls of witness(). */
void torture_check_count(struct torture *torture, struct tracer *tracer,
			 long calls);

/* The same for the function whose entry and exit have these numbers. */
void torture_check_numbers(struct torture *torture, struct tracer *tracer,
			   long calls, __u32 entry, __u32 exit);

void round_patch(struct torture *torture);
void round_hotplug(struct torture *torture);
void round_library(struct torture *torture);
void round_exec(struct torture *torture);
void round_kill_tracer(struct torture *torture);
void round_kill_target(struct torture *torture);
void round_reload(struct torture *torture);
void round_xtracectl(struct torture *torture);
void round_detours(struct torture *torture);
void round_kill_detourer(struct torture *torture);
void round_detoured_library(struct torture *torture);

/* Whether the kernel can fail allocations, as the last round needs. */
bool faults_set_up(void);
void round_faults(struct torture *torture);

#endif
