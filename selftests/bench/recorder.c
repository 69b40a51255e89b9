// SPDX-License-Identifier: GPL-2.0-only
/* Whether the recorder and the reader keep up. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/util/units.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/xtracectl.h"

#define SHORT_TRACE_ROUNDS 5L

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

/* Its closing report would take as long again. */
static void abandon(struct process *tracer, struct subject *subject)
{
	process_stop(tracer, SIGKILL);
	subject_stop(subject);
	remove_outputs();
}

/* Nanoseconds of the tracer's CPU time an event, once it has touched its rings. */
static double recording_cost(const struct workload *workload, long units)
{
	struct subject *subject = subject_start(workload, "sleds", NULL);
	struct process *tracer = attach_release(subject->pid);
	double events, ns;

	subject_work(subject, units);
	events = -events_settled(subject->pid);
	ns = -cpu_used_ns(tracer->pid);
	subject_work(subject, units);
	ns += cpu_used_ns(tracer->pid);
	events += events_settled(subject->pid);
	abandon(tracer, subject);
	return ns / events;
}

static void compare_costs(const struct workload *workload, long units)
{
	double ns[NR_RELEASES][RUNS];

	for (int run = 0; run < RUNS; run++) {
		for (int release = 0; release < NR_RELEASES; release++) {
			use_release(release);
			ns[release][run] = recording_cost(workload, units);
		}
	}
	figure(strf("An event of %s", workload->name), "%.2f ns",
	       median(ns[CURRENT]));
	at_most(strf("Recording %s, against the baseline", workload->name),
		"%.2fx", median(ns[CURRENT]) / median(ns[BASELINE]), 0.5);
}

BENCHMARK(recorder, "the recorder's CPU time an event")
{
	compare_costs(&tiny, tiny.units);
	compare_costs(&lua, lua.units);
	compare_costs(&memcached, memcached.units);
}

BENCHMARK(sustained, "one thread calls flat out for 5 s")
{
	double rates[RUNS], worst = 0, nr_lossy = 0;

	for (int run = 0; run < RUNS; run++) {
		struct subject *subject = subject_start(&tiny, "sleds", NULL);
		struct process *tracer =
			attach_start(subject->pid, "--max-size", "8G");
		double events = 2 * subject_ask(subject, "work_for_ms", 5000);
		double lost = events - events_settled(subject->pid);

		rates[run] = events / 5e6;
		worst = max(worst, lost);
		nr_lossy += lost > 0;
		abandon(tracer, subject);
	}
	figure("Events a second", "%.1f M", median(rates));
	figure("Events lost in the worst run", "%.0f", worst);
	at_most("Runs that lost events, flat out", "%.0f", nr_lossy, 0);
}

#define record_lua(rounds, ...) \
	record_lua_argv(rounds, ARGV("attach", __VA_ARGS__))

static void record_lua_argv(long rounds, const char *const argv[])
{
	struct subject *subject = subject_start(&lua, "sleds", NULL);
	struct process *tracer = attach_release_argv(subject->pid, argv);

	subject_work(subject, rounds);
	detach(tracer);
	subject_stop(subject);
}

struct storing {
	double bytes, percent_lost;
};

static struct storing store_arguments(void)
{
	double events, lost;
	struct stat info;
	json_t *report;

	record_lua(lua.units / 2, "--args");
	report = xtracectl_json("report", "--json");
	events = (double)json_int_at(report, "events");
	lost = (double)json_int_at(report, "lost");
	if (stat(TRACE, &info))
		fail_test("there is no trace: %m");
	remove_outputs();
	return (struct storing){ (double)info.st_size / events,
				 100 * lost / (events + lost) };
}

BENCHMARK(arguments, "Lua with --args")
{
	double bytes[RUNS], losses[RUNS];
	struct storing storing;

	for (int run = 0; run < RUNS; run++) {
		storing = store_arguments();
		bytes[run] = storing.bytes;
		losses[run] = storing.percent_lost;
	}
	use_release(BASELINE);
	storing = store_arguments();
	figure("The baseline's bytes an event", "%.2f", storing.bytes);
	figure("The baseline's events lost", "%.1f%%", storing.percent_lost);
	at_most("Lua with --args: bytes an event", "%.2f", median(bytes), 6);
	at_most("Lua with --args: events lost", "%.1f%%", median(losses), 0);
}

struct reading {
	double rates[RUNS], memory[RUNS];
};

static void time_report(const char *path, struct reading *reading, int run)
{
	u64 start = now_ns();
	struct process *report = xtracectl("report", "--json", path);
	double ns = (double)(now_ns() - start);

	reading->rates[run] =
		(double)json_int_at(output_json(report), "events") / ns * 1000;
	reading->memory[run] = (double)report->peak_memory / (1 << 20);
}

BENCHMARK(report, "xtracectl report reads traces of Lua, on two CPUs")
{
	struct reading brief, tenfold, baseline;

	record_lua(SHORT_TRACE_ROUNDS, "-o", "brief");
	record_lua(10 * SHORT_TRACE_ROUNDS, "-o", "tenfold");
	use_release(BASELINE);
	record_lua(10 * SHORT_TRACE_ROUNDS, "-o", "baseline");

	use_both_cpus();
	for (int run = 0; run < RUNS; run++) {
		use_release(CURRENT);
		time_report("brief", &brief, run);
		time_report("tenfold", &tenfold, run);
		use_release(BASELINE);
		time_report("baseline", &baseline, run);
	}
	figure("Peak memory", "%.1f MiB", median(tenfold.memory));
	at_least("report: events a second", "%.1f M", median(tenfold.rates),
		 50);
	at_least("report, against the baseline", "%.2fx",
		 median(tenfold.rates) / median(baseline.rates), 1.7);
	at_most("report: memory for ten times the trace", "%.2fx",
		median(tenfold.memory) / median(brief.memory), 1.1);
}
