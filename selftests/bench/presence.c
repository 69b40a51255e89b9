// SPDX-License-Identifier: GPL-2.0-only
/* What a target feels of an attachment, other than the cost of its events. */
#include <signal.h>
#include <unistd.h>

#include "ctl/util/units.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/xtracectl.h"

#define SETTLE_NS (1500 * NSEC_PER_MSEC)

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

BENCHMARK(pause, "attaching to and detaching from a busy Lua")
{
	double pauses[RUNS];

	for (int run = 0; run < RUNS; run++) {
		struct subject *subject = subject_start(&lua, "sleds", NULL);

		process_send(subject->process, "work 1000000");
		pauses[run] = number_after(attach_briefly(subject->pid),
					   "longest pause");
		process_stop(subject->process, SIGKILL);
	}
	at_most("The longest pause", "%.2f ms", median(pauses), 15);
}

BENCHMARK(detached, "Lua before attach and after detach")
{
	double ratios[RUNS];

	for (int run = 0; run < RUNS; run++) {
		struct subject *subject = subject_start(&lua, "sleds", NULL);
		double before = subject_pace(subject, lua.units);
		struct process *tracer = attach_start(subject->pid);

		subject_work(subject, 1);
		detach(tracer);
		ratios[run] = subject_pace(subject, lua.units) / before;
		subject_stop(subject);
	}
	at_most("After detach against before", "%.3fx", median(ratios), 1.02);
}

BENCHMARK(idle, "an attachment that has no events")
{
	struct subject *subject = subject_start(&tiny, "sleds", NULL);
	struct process *tracer = attach_start(subject->pid);
	double shares[RUNS];

	for (int run = 0; run < RUNS; run++) {
		double cpu = cpu_time_ns(tracer->pid);
		u64 start = now_ns();

		sleep(1);
		shares[run] = 100 * (cpu_time_ns(tracer->pid) - cpu) /
			      (double)(now_ns() - start);
	}
	detach(tracer);
	subject_stop(subject);
	at_most("An idle attachment's share of a CPU", "%.2f%%", median(shares),
		0.5);
}

/* Untraced is the same process, just before and just after. */
static void measure_budget(const char *name, const struct workload *workload)
{
	long slice = workload->units / 2;
	double ratios[RUNS], events[RUNS];

	for (int run = 0; run < RUNS; run++) {
		struct subject *subject =
			subject_start(workload, "sleds", NULL);
		double before = subject_pace(subject, slice), traced;
		struct process *tracer =
			attach_start(subject->pid, "--max-overhead", "2%");
		u64 start = now_ns();

		while (now_ns() < start + SETTLE_NS)
			subject_work(subject, slice);
		subject->units_done = 0;
		events[run] = events_recorded(subject->pid);
		traced = subject_pace(subject, slice);
		events[run] = (events_recorded(subject->pid) - events[run]) /
			      (double)subject->units_done;
		detach(tracer);
		ratios[run] =
			2 * traced / (before + subject_pace(subject, slice));
		subject_stop(subject);
		remove_outputs();
	}
	figure(strf("%s: events a %s that remain", name, workload->unit),
	       "%.1f", median(events));
	at_most(strf("%s with --max-overhead 2%%", name), "%.3fx",
		median(ratios), 1.03);
}

BENCHMARK(budget, "--max-overhead 2%, once it has settled")
{
	measure_budget("Lua", &lua);
	measure_budget("memcached", &memcached);
}
