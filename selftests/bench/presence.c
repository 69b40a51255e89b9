// SPDX-License-Identifier: GPL-2.0-only
/* What it costs to attach, to detach and to stay attached. */
#include <signal.h>
#include <unistd.h>

#include "ctl/util/units.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/xtracectl.h"

static struct process *attach_briefly(pid_t pid)
{
	struct process *tracer = attach_start(pid, "-v");

	detach(tracer);
	return tracer;
}

/* Each run has a new process, in which no arena is left to use again. */
BENCHMARK(attach, "a program of 100,000 functions")
{
	double attaches[RUNS], detaches[RUNS];

	for (int run = 0; run < RUNS; run++) {
		struct process *target, *tracer;

		target = target_start("samples/crowd-clang19-nodebug");
		process_expect(target, "ready");
		tracer = attach_briefly(target->pid);
		if (number_after(tracer, "tracing ") < 100000)
			process_fail(tracer, "left functions out");
		attaches[run] = number_after(tracer, "attach took");
		detaches[run] = number_after(tracer, "detach took");
		process_wait(target);
	}
	at_most("Attach, 100,000 functions", "%.0f ms", median(attaches), 500);
	at_most("Detach, 100,000 functions", "%.0f ms", median(detaches), 500);
}

BENCHMARK(idle, "an attachment that has no events")
{
	struct subject *subject = subject_start(&tiny, "sleds", NULL);
	struct process *tracer = attach_start(subject->pid);
	double shares[RUNS];

	sleep(2);
	for (int run = 0; run < RUNS; run++) {
		double cpu = cpu_used_ns(tracer->pid);
		u64 start = now_ns();

		sleep(1);
		shares[run] = 100 * (cpu_used_ns(tracer->pid) - cpu) /
			      (double)(now_ns() - start);
	}
	detach(tracer);
	subject_stop(subject);
	at_most("An idle attachment's share of a CPU", "%.3f%%", median(shares),
		0.1);
}
