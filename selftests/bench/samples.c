// SPDX-License-Identifier: GPL-2.0-only
/* What --samples and --waits cost a thread that makes no traced call. */
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/served.h"
#include "selftests/lib/xtracectl.h"

/* Returns the median ratio, and in @added the median difference. */
static double measure(const char *request, long count,
		      const char *const options[], double *added)
{
	struct process *target = served_start("switcher");
	double ratios[RUNS], differences[RUNS];

	pin(target->pid, subject_cpu);
	for (int run = 0; run < RUNS; run++) {
		double untouched = (double)ask(target, request, count), traced;
		struct process *tracer = attach_await(attach_spawn_argv(
			target->pid, argv_join(ARGV("attach"), options)));

		traced = (double)ask(target, request, count);
		detach(tracer);
		ratios[run] = traced / untouched;
		differences[run] = (traced - untouched) / (double)count;
	}
	process_finish(target);
	*added = median(differences);
	return median(ratios);
}

BENCHMARK(samples, "--samples and --waits, in the target's CPU time")
{
	double added;

	at_most("--samples on a busy thread", "%.3fx",
		measure("spin", 500000000, ARGV("--samples"), &added), 1.02);
	measure("take_turns", 20000, ARGV("--waits"), &added);
	figure("A sleep and a wake-up, with --waits", "+%.0f ns", added);
	measure("take_turns", 20000, ARGV("--waits", "--samples"), &added);
	figure("The same with --samples too", "+%.0f ns", added);
}
