// SPDX-License-Identifier: GPL-2.0-only
/* What a target notices of being attached to and detached from. */
#include <signal.h>
#include <unistd.h>

#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/served.h"
#include "selftests/lib/xtracectl.h"

#define NR_LIBRARIES 500
#define NS_PER_MS    1e6

static struct process *start_throng(const char *variant)
{
	return served_await(process_start(
		ARGV(build_path(strf("programs/throng-%s", variant)))));
}

static void measure_stall(const char *what, const char *variant,
			  const char *request, long count)
{
	double stalls[RUNS], pauses[RUNS];

	for (int run = 0; run < RUNS; run++) {
		struct process *target = start_throng(variant), *tracer;

		ask(target, request, count);
		pin(target->pid, subject_cpu);
		ask(target, "watch", 0);
		tracer = attach_start(target->pid, "-v");
		detach(tracer);
		stalls[run] =
			(double)ask(target, "start_threads", 0) / NS_PER_MS;
		pauses[run] = number_after(tracer, "longest pause");
		process_stop(target, SIGKILL);
	}
	at_most(strf("Longest stall, %s", what), "%.2f ms", median(stalls), 5);
	at_most(strf("Longest borrowing, %s", what), "%.2f ms", median(pauses),
		5);
}

BENCHMARK(pause, "the longest that attach and detach hold up a thread")
{
	size_t size;
	char *library = file_read(target_path("libplugin.so"), &size);

	for (int i = 0; i < NR_LIBRARIES; i++)
		file_write(strf("%d.so", i), library, size);
	measure_stall("one thread", "sleds", "start_threads", 0);
	measure_stall("one thread, detours", "plain", "start_threads", 0);
	measure_stall("10,000 threads", "sleds", "start_threads", 10000);
	measure_stall("10,000 threads, detours", "plain", "start_threads",
		      10000);
	measure_stall("500 libraries", "sleds", "open_libraries", NR_LIBRARIES);
	measure_stall("a million functions", "million", "start_threads", 0);
}

BENCHMARK(timeout, "a lone thread waits 1 s through attach and detach")
{
	double delays[RUNS];

	for (int run = 0; run < RUNS; run++) {
		struct process *target = start_throng("plain");

		ask(target, "wait_ms", 1000);
		usleep(300000);
		detach(attach_start(target->pid));
		delays[run] = (double)answer(target) / NS_PER_MS;
		process_wait(target);
	}
	at_most("A timeout is late by", "%.2f ms", median(delays), 10);
}
