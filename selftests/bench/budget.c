// SPDX-License-Identifier: GPL-2.0-only
/* Whether --max-overhead holds, and whether the overhead is estimated well. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "ctl/util/units.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"
#include "selftests/lib/observe.h"
#include "selftests/lib/xtracectl.h"

#define SETTLE_NS (1500 * NSEC_PER_MSEC)

static void measure_budget(const struct workload *workload)
{
	struct subject *twin = subject_start(workload, "sleds", NULL);
	double ratios[RUNS], events[RUNS];

	for (int run = 0; run < RUNS; run++) {
		struct subject *subject =
			subject_start(workload, "sleds", NULL);
		double before = subject_ratio(subject, twin);
		struct process *tracer =
			attach_start(subject->pid, "--max-overhead", "2%");
		u64 start = now_ns();

		while (now_ns() < start + SETTLE_NS)
			subject_work(subject, workload->turn_units);
		subject->units_done = 0;
		events[run] = events_recorded(subject->pid);
		ratios[run] = subject_ratio(subject, twin) / before;
		events[run] = (events_recorded(subject->pid) - events[run]) /
			      (double)subject->units_done;
		detach(tracer);
		subject_stop(subject);
	}
	subject_stop(twin);
	figure(strf("Events a %s still recorded, %s", workload->unit,
		    workload->name),
	       "%.1f", median(events));
	at_most(strf("With --max-overhead 2%%, %s", workload->name), "%.3fx",
		median(ratios), 1.03);
}

BENCHMARK(budget, "--max-overhead 2%, once it has settled")
{
	measure_budget(&lua);
	measure_budget(&memcached);
}

/* How much a crowd of threads had done, and when. */
struct progress {
	double requests;
	double seconds;
};

static struct progress progress_of(struct subject *subject)
{
	struct progress now;

	now.requests = subject_ask(subject, "count_requests", 0);
	now.seconds = subject_ask(subject, "time_of_count", 0) / NSEC_PER_SEC;
	return now;
}

static struct subject *start_crowd(long threads)
{
	struct subject *subject = subject_start(&busy, "sleds", NULL);

	subject_ask(subject, "start_threads", threads);
	usleep(300000);
	return subject;
}

/*
 * The work lost since @before, attaching included, is all charged to the time since
 * @live. The tracer shares the CPUs, so its own time counts too.
 */
static double slowdown_since(struct subject *subject, double rate,
			     struct progress before, struct progress live)
{
	struct progress now = progress_of(subject);
	double lost = now.seconds - before.seconds -
		      (now.requests - before.requests) / rate;

	return 1 / (1 - lost / (now.seconds - live.seconds));
}

static void measure_plain_attach(long threads, double *first, double *ten)
{
	struct subject *subject = start_crowd(threads);
	struct progress start = progress_of(subject), before, live;
	struct process *tracer;
	double rate;

	sleep(1);
	before = progress_of(subject);
	rate = (before.requests - start.requests) /
	       (before.seconds - start.seconds);
	tracer = attach_await(attach_spawn_plain(subject->pid, ARGV("attach")));
	live = progress_of(subject);
	sleep(1);
	*first = slowdown_since(subject, rate, before, live);
	sleep(9);
	*ten = slowdown_since(subject, rate, before, live);
	detach(tracer);
	subject_stop(subject);
}

static double measure_brief_attach(long threads)
{
	struct subject *subject = start_crowd(threads);
	u64 start = now_ns();
	struct process *tracer =
		attach_spawn_plain(subject->pid, ARGV("attach", "-d", "500ms"));
	double seconds;

	if (process_wait(tracer))
		process_fail(tracer, "failed");
	seconds = (double)(now_ns() - start) / NSEC_PER_SEC;
	if (!is_restored(subject->pid))
		process_fail(tracer, "left its target patched");
	subject_stop(subject);
	return seconds;
}

static const long crowds[] = { 1, 16, 64 };

BENCHMARK(plain, "attach with no options, on call-heavy threads")
{
	use_both_cpus();
	for (size_t i = 0; i < ARRAY_SIZE(crowds); i++) {
		double first[RUNS], ten[RUNS];

		for (int run = 0; run < RUNS; run++)
			measure_plain_attach(crowds[i], &first[run], &ten[run]);
		at_most(strf("A plain attach, %ld busy: first second",
			     crowds[i]),
			"%.3fx", median(first), 1.1);
		at_most(strf("A plain attach, %ld busy: ten seconds",
			     crowds[i]),
			"%.3fx", median(ten), 1.1);
	}
}

BENCHMARK(brief, "attach -d 500ms on the same, from start to exit")
{
	use_both_cpus();
	for (size_t i = 0; i < ARRAY_SIZE(crowds); i++) {
		double seconds[RUNS];

		for (int run = 0; run < RUNS; run++)
			seconds[run] = measure_brief_attach(crowds[i]);
		at_most(strf("attach -d 500ms, %ld busy", crowds[i]), "%.2f s",
			median(seconds), 1);
	}
}

static double cpu_for_work(struct subject *subject, long units)
{
	double start = cpu_used_ns(subject->pid);

	subject_work(subject, units);
	return cpu_used_ns(subject->pid) - start;
}

static void read_estimate(const struct process *tracer, double *least,
			  double *most)
{
	*least = number_after(tracer, "estimated ");
	*most = strstr(tracer->err, "% to ") ? number_after(tracer, "% to ") :
					       *least;
}

static void measure_estimate(const char *what, const struct workload *workload,
			     const char *variant, const char *buffer_size)
{
	double truths[RUNS], least[RUNS], most[RUNS], errors[RUNS];

	for (int run = 0; run < RUNS; run++) {
		struct subject *subject =
			subject_start(workload, variant, NULL);
		long units = 3 * workload->units;
		double untraced_ns, traced_ns;
		struct process *tracer;

		subject_work(subject, workload->units);
		untraced_ns = cpu_for_work(subject, units);
		tracer = attach_start(subject->pid, "--buffer-size",
				      buffer_size);
		traced_ns = cpu_for_work(subject, units);
		detach(tracer);
		subject_stop(subject);
		truths[run] = (traced_ns / untraced_ns - 1) * 100;
		read_estimate(tracer, &least[run], &most[run]);
		errors[run] = 100 * max(max(least[run] / truths[run] - 1,
					    1 - most[run] / truths[run]),
					0.0);
	}
	printf("  %s: truly %.0f%%, estimated %.0f%% to %.0f%%\n", what,
	       median(truths), median(least), median(most));
	at_most(strf("The estimate's error, %s", what), "%.0f%%",
		median(errors), 25);
}

BENCHMARK(estimate, "the slowdown that attach prints, against the true one")
{
	measure_estimate("Lua", &lua, "sleds", "32M");
	measure_estimate("Debian's Lua", &lua, "debian", "32M");
	measure_estimate("Lua with losses", &lua, "sleds", "64K");
	measure_estimate("busy", &busy, "sleds", "32M");
	measure_estimate("busy with losses", &busy, "sleds", "64K");
}
