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

/*
 * The programs of --waits cost every process on the machine a little, so a twin is
 * no measure. One server is traced in turns, with and without.
 */
BENCHMARK(waits, "memcached's CPU time with --waits, against without")
{
	struct subject *subject = subject_start(&memcached, "sleds", NULL);
	double ratios[3 * RUNS];

	for (size_t run = 0; run < ARRAY_SIZE(ratios); run++) {
		double times[2];

		for (int with = 0; with < 2; with++) {
			struct process *tracer =
				with ? attach_start(subject->pid, "--waits") :
				       attach_start(subject->pid);
			double turns[RUNS];

			for (int i = 0; i < RUNS; i++)
				turns[i] = subject_work(
					subject, 2 * memcached.turn_units);
			times[with] = median(turns);
			detach(tracer);
		}
		ratios[run] = times[1] / times[0];
	}
	subject_stop(subject);
	at_most("memcached with --waits, against without", "%.3fx",
		median(ratios), 1.04);
}
