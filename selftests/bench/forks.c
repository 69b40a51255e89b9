// SPDX-License-Identifier: GPL-2.0-only
/* Following a server that forks for each request, and one with many workers. */
#include <signal.h>

#include "ctl/util/clock.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/events.h"
#include "selftests/lib/observe.h"
#include "selftests/lib/served.h"
#include "selftests/lib/xtracectl.h"
#include "trampolines/arena.h"

/* What each child of targets/forker.c makes. */
#define CALLS	    10
#define RATE	    500
#define NR_CHILDREN (4L * RATE)
#define NR_WORKERS  500L

/* Returns how many calls are missing from the trace, or too many. */
static double miscounted(long nr_children)
{
	struct seen_trace *trace = trace_load(TRACE);
	long count = (long)count_calls(trace, "work", CALL_RETURNED);

	trace_unload(trace);
	return (double)labs(count - nr_children * CALLS);
}

static struct process *follow(const struct process *server)
{
	return attach_await(attach_spawn_plain(server->pid, ARGV("attach", "-v",
								 "--follow")));
}

static void fork_steadily(const char *kind, const char *program)
{
	struct process *server = served_start(program),
		       *tracer = follow(server);
	u64 start = now_ns();
	double seconds;

	ask(server, "set_rate", RATE);
	ask(server, "brief_children", NR_CHILDREN);
	seconds = (double)(now_ns() - start) / NSEC_PER_SEC;
	detach(tracer);
	process_stop(server, SIGTERM);
	figure(strf("Forks a second, %s", kind), "%.0f", NR_CHILDREN / seconds);
	at_most(strf("Calls miscounted at %d forks a second, %s", RATE, kind),
		"%.0f", miscounted(NR_CHILDREN), 0);
	remove_outputs();
}

/* The tracer maps all the rings, so this covers them too. */
static double attach_to_workers(const char *kind, const char *program,
				long count)
{
	struct process *server = served_start(program), *tracer;
	double megabytes;

	ask(server, "prefork", count);
	tracer = follow(server);
	megabytes = (double)status_number(tracer->pid, "VmRSS") / 1024;
	ask(server, "run_workers", 0);
	detach(tracer);
	process_stop(server, SIGTERM);
	if (miscounted(count))
		fail_test("the calls of %ld workers were not counted exactly",
			  count);
	if (count == NR_WORKERS)
		at_most(strf("Attach to %ld workers, %s", count, kind),
			"%.0f ms", number_after(tracer, "attach took"), 2000);
	remove_outputs();
	return megabytes;
}

static void measure(const char *kind, const char *program)
{
	double few, many;

	fork_steadily(kind, program);
	few = attach_to_workers(kind, program, 1);
	many = attach_to_workers(kind, program, NR_WORKERS);
	figure("Tracer and rings, with 1 worker", "%.0f MB", few);
	at_most(strf("Memory for %ld workers against 1, %s", NR_WORKERS, kind),
		"%.2fx", many / few, 2);
}

BENCHMARK(forks, "following children: brief ones, and 500 existing workers")
{
	use_both_cpus();
	measure("sleds", "forker");
	if (XTRACE_HAS_DETOURS)
		measure("detours", "plain/forker");
}
