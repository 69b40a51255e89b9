// SPDX-License-Identifier: GPL-2.0-only
/* How much the recorder holds up a server with which it has to share its CPUs. */
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/xtracectl.h"

#define HANDLER "drive_machine"

static double p99_us(const char *const argv[])
{
	struct subject *subject = subject_start(&memcached, "sleds", NULL);
	struct process *tracer = attach_release_argv(subject->pid, argv);
	struct process *client;
	json_t *handler;

	subject_unpin(subject);
	client = run_command(build_path("programs/load-memcached"), "-n",
			     "20000", "-s", "1000", subject->port);
	if (client->status)
		process_fail(client, "failed");
	detach(tracer);
	subject_stop(subject);
	handler = report_function(xtracectl_json("report", "--json"), HANDLER);
	remove_outputs();
	return (double)json_int_at(handler, "p99_ns") / 1000;
}

BENCHMARK(latency, "memcached, its client and the tracer share two CPUs")
{
	double two[RUNS], every[RUNS], baseline[RUNS];

	use_both_cpus();
	for (int run = 0; run < RUNS; run++) {
		use_release(CURRENT);
		two[run] = p99_us(
			ARGV("attach", "-f", HANDLER, "-f", "event_handler"));
		every[run] = p99_us(ARGV("attach"));
		use_release(BASELINE);
		baseline[run] = p99_us(ARGV("attach"));
	}
	figure("p99 of " HANDLER ", two functions", "%.1f us", median(two));
	figure("The same, every function", "%.1f us", median(every));
	figure("The same, by the baseline", "%.1f us", median(baseline));
	at_most("memcached's p99, every function against two", "%.2fx",
		median(every) / median(two), 1.15);
}
