// SPDX-License-Identifier: GPL-2.0-only
/* Whether the recorder and the reader keep up. */
#include <signal.h>
#include <unistd.h>

#include "ctl/util/units.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/xtracectl.h"

#define SHORT_TRACE_ROUNDS 10L

BENCHMARK(threads, "bursts of calls on one CPU and on two")
{
	struct subject *subject = subject_start(&tiny, "sleds", NULL);
	struct process *tracer = attach_start(subject->pid);
	double one[RUNS], two[RUNS];

	subject_ask(subject, "other_cpu", tracer_cpu);
	for (int run = 0; run < RUNS; run++) {
		one[run] = subject_ask(subject, "bursts", 1) / 1000;
		two[run] = subject_ask(subject, "bursts", 2) / 1000;
	}
	detach(tracer);
	subject_stop(subject);
	if (json_int_at(xtracectl_json("report", "--json"), "lost"))
		fail_test("the bursts did not fit the rings");

	figure("CPU time a call, one thread", "%.2f ns", median(one));
	figure("CPU time a call, two threads", "%.2f ns", median(two));
	at_most("Two threads against one", "%.3fx", median(two) / median(one),
		1.1);
}

/* The recorder has caught up once its count stands still. */
static double final_count(pid_t pid, double expected)
{
	double before, count = events_recorded(pid);

	do {
		before = count;
		usleep(100000);
		count = events_recorded(pid);
	} while (count != before && count != expected);
	return count;
}

BENCHMARK(sustained, "one thread calls flat out for 5 s, into 64M rings")
{
	double rates[RUNS], losses[RUNS], worst = 0;

	for (int run = 0; run < RUNS; run++) {
		struct subject *subject = subject_start(&tiny, "sleds", NULL);
		struct process *tracer = attach_start(subject->pid,
						      "--buffer-size", "64M",
						      "--max-size", "8G");
		double events = 2 * subject_ask(subject, "work_for_ms", 5000);

		rates[run] = events / 5e6;
		losses[run] = events - final_count(subject->pid, events);
		worst = max(worst, losses[run]);
		/* Its closing report would take as long again. */
		process_stop(tracer, SIGKILL);
		subject_stop(subject);
		remove_outputs();
	}
	figure("Events a second", "%.1f M", median(rates));
	figure("Events lost in the worst run", "%.0f", worst);
	at_most("Events lost, flat out for 5 s", "%.0f", median(losses), 0);
}

struct reading {
	double events, rate, memory;
};

static struct reading time_report(long rounds)
{
	struct subject *subject = subject_start(&lua, "sleds", NULL);
	struct process *tracer = attach_start(subject->pid);
	double rates[RUNS], memory[RUNS], events = 0;

	subject_work(subject, rounds);
	detach(tracer);
	subject_stop(subject);

	for (int run = 0; run < RUNS; run++) {
		u64 start = now_ns();
		struct process *report = xtracectl("report", "--json");
		double ns = (double)(now_ns() - start);

		events = (double)json_int_at(output_json(report), "events");
		rates[run] = events / ns * 1000;
		memory[run] = (double)report->peak_memory / (1 << 20);
	}
	remove_outputs();
	return (struct reading){ events / 1e6, median(rates), median(memory) };
}

BENCHMARK(report, "xtracectl report reads traces of Lua")
{
	struct reading brief = time_report(SHORT_TRACE_ROUNDS);
	struct reading tenfold = time_report(10 * SHORT_TRACE_ROUNDS);

	figure(strf("Peak memory for %.0f M events", brief.events), "%.1f MiB",
	       brief.memory);
	figure(strf("Peak memory for %.0f M events", tenfold.events),
	       "%.1f MiB", tenfold.memory);
	at_least("report: events a second", "%.1f M", tenfold.rate, 50);
	at_most("report: memory for ten times the trace", "%.2fx",
		tenfold.memory / brief.memory, 1.1);
}
