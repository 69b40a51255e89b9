// SPDX-License-Identifier: GPL-2.0-only
/*
 * Slowdowns of a few percent. Two processes of one program differ by as much,
 * so the subject is compared with its twin both before and after a change.
 */
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/xtracectl.h"

static void measure_dormant(const struct workload *workload)
{
	double ratios[RUNS];

	for (int run = 0; run < RUNS; run++) {
		struct subject *with = subject_start(workload, "sleds", NULL);
		struct subject *without =
			subject_start(workload, "plain", NULL);

		ratios[run] = subject_ratio(with, without);
		subject_stop(with);
		subject_stop(without);
	}
	figure(strf("Dormant sleds against none, %s", workload->name), "%.3fx",
	       median(ratios));
}

BENCHMARK(dormant, "sleds that nobody has patched")
{
	measure_dormant(&tiny);
	measure_dormant(&lua);
	measure_dormant(&memcached);
}

static double measure_detached(const char *variant)
{
	struct subject *twin = subject_start(&lua, variant, NULL);
	double ratios[RUNS];

	for (int run = 0; run < RUNS; run++) {
		struct subject *subject = subject_start(&lua, variant, NULL);
		double before = subject_ratio(subject, twin);
		struct process *tracer = attach_start(subject->pid);

		subject_work(subject, 1);
		detach(tracer);
		ratios[run] = subject_ratio(subject, twin) / before;
		subject_stop(subject);
	}
	subject_stop(twin);
	return median(ratios);
}

BENCHMARK(detached, "Lua before attach and after detach")
{
	at_most("After detach against before, sleds", "%.3fx",
		measure_detached("sleds"), 1.02);
	at_most("After detach against before, detours", "%.3fx",
		measure_detached("plain"), 1.01);
}
