// SPDX-License-Identifier: GPL-2.0-only
/* One workload under every tracer, with all of its functions traced. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/util/units.h"
#include "selftests/bench/bench.h"
#include "selftests/bench/tracers.h"
#include "selftests/lib/check.h"

#define ROW "  %-18s %12s %10s %12s %12s\n"

struct entrant {
	const struct tracer *tracer;
	double times[RUNS], sizes[RUNS], events[RUNS], losses[RUNS];
	/* Medians: nanoseconds a unit of work, and bytes an event. */
	double time, size;
};

/* Measures runs @first to @last in one process. */
static void measure(const struct workload *workload, struct entrant *entrant,
		    int first, int last)
{
	const struct tracer *tracer = entrant->tracer;
	long units = tracer->slow  ? workload->few_units :
		     tracer->bulky ? workload->units / 10 :
				     workload->units;
	struct subject *subject =
		subject_start(workload, tracer->variant, tracer->wrapper);
	struct process *attached = NULL;
	struct haul haul = {};

	if (tracer->attach)
		attached = tracer->attach(subject);
	if (!tracer->slow)
		subject_work(subject, min(units, workload->few_units));
	for (int run = first; run <= last; run++)
		entrant->times[run] = subject_work(subject, units);
	if (attached)
		detach(attached);
	subject_stop(subject);

	if (tracer->count) {
		haul = tracer->count(attached ?: subject->process);
		if (!haul.events)
			fail_test("%s recorded nothing", tracer->name);
	}
	for (int run = first; tracer->count && run <= last; run++) {
		entrant->sizes[run] = haul.bytes / haul.events;
		entrant->events[run] =
			haul.events / (double)subject->units_done;
		entrant->losses[run] =
			haul.lost < 0 ? -1 :
					haul.lost / (haul.events + haul.lost);
	}
	remove_outputs();
}

static struct entrant *find(struct entrant *field, const struct tracer *tracer)
{
	while (field->tracer && field->tracer != tracer)
		field++;
	return field->tracer ? field : NULL;
}

/* XRay counts no losses, but it has the sleds whose events xtrace counted. */
static char *describe_loss(struct entrant *field, struct entrant *entrant)
{
	struct entrant *ours = find(field, &xtrace);
	double lost = median(entrant->losses), all;

	if (lost >= 0)
		return lost ? strf("%.3g%%", lost * 100) : strf("none");
	if (!ours)
		return strf("?");
	all = median(ours->events) / (1 - median(ours->losses));
	lost = 1 - median(entrant->events) / all;
	return strf("about %.0f%%", max(lost, 0) * 100);
}

static void print_table(const struct workload *workload, struct entrant *field)
{
	printf(ROW, "", strf("a %s", workload->unit), "slowdown", "bytes/event",
	       "events lost");
	for (struct entrant *each = field; each->tracer; each++) {
		bool records = each->tracer->count;

		printf(ROW, each->tracer->name,
		       each->time < 1000 ? strf("%.2f ns", each->time) :
					   pretty_time((u64)each->time).text,
		       strf("%.2fx", each->time / field->time),
		       records ? strf("%.2f", each->size) : "",
		       records ? describe_loss(field, each) : "");
	}
	putchar('\n');
}

/* SKIP="uftrace bpftrace" leaves peers out, by the first word of their name. */
static bool is_skipped(const struct tracer *tracer)
{
	char *word = strndupa(tracer->name, strcspn(tracer->name, " ,"));

	return tracer->count && strcasestr(getenv("SKIP") ?: "", word);
}

/* The entrants take turns, so that a busy spell of the machine hits them all. */
static struct entrant *compare(const struct workload *workload,
			       const struct tracer *const tracers[])
{
	static struct entrant field[16];
	struct entrant *each = field;

	for (; *tracers; tracers++)
		if (!is_skipped(*tracers))
			each++->tracer = *tracers;

	for (int run = 0; run < RUNS; run++)
		for (each = field; each->tracer; each++)
			if (!each->tracer->slow)
				measure(workload, each, run, run);
	for (each = field; each->tracer; each++) {
		if (each->tracer->slow)
			measure(workload, each, 0, RUNS - 1);
		each->time = median(each->times);
		each->size = median(each->sizes);
	}
	print_table(workload, field);
	return field;
}

#define COMPARE(workload, ...)                                                 \
	compare(workload, (const struct tracer *const[]){ &untraced, &dormant, \
							  __VA_ARGS__, NULL })
#define PEERS &xray_basic, &xray_fdr, &uftrace, &bpftrace

static void judge_time(const char *what, struct entrant *field,
		       const struct tracer *ours, const struct tracer *theirs,
		       double limit)
{
	if (find(field, ours) && find(field, theirs))
		at_most(strf("%s against %s", what, theirs->name), "%.3fx",
			find(field, ours)->time / find(field, theirs)->time,
			limit);
}

static void judge_size(const char *what, struct entrant *field)
{
	if (find(field, &xtrace))
		at_most(strf("Bytes an event, %s", what), "%.2f",
			find(field, &xtrace)->size, 1.5);
}

BENCHMARK(tiny, "a function that adds one")
{
	struct entrant *field =
		COMPARE(&tiny, &floor_cost, &xtrace, &xtrace_detours,
			&xtrace_counted_burst, &xtrace_counted_detours_burst,
			&xtrace_self, &xtrace_atomic, &xtrace_uprobes, PEERS);

	judge_time("A traced call", field, &xtrace, &floor_cost, 1.15);
	judge_time("A traced call", field, &xtrace, &xray_fdr, 0.3);
	judge_time("A traced call", field, &xtrace, &uftrace, 0.3);
	judge_time("A detoured call", field, &xtrace_detours, &floor_cost,
		   1.15);
	judge_time("A counted call", field, &xtrace_counted_burst, &floor_cost,
		   0.35);
	judge_time("A counted detour", field, &xtrace_counted_detours_burst,
		   &floor_cost, 0.35);
	judge_time("A self-patched call", field, &xtrace_self, &floor_cost,
		   1.25);
	judge_time("A call without rseq", field, &xtrace_atomic, &floor_cost,
		   2);
	judge_time("A call with uprobes", field, &xtrace_uprobes, &bpftrace, 1);
	judge_size("tiny function", field);
}

BENCHMARK(lua, "Lua counts and sorts words")
{
	struct entrant *field = COMPARE(&lua, &xtrace, &xtrace_counted, PEERS);

	judge_time("Lua with counted calls", field, &xtrace_counted, &untraced,
		   1.9);
	judge_time("Lua", field, &xtrace, &xray_fdr, 1.0 / 3);
	judge_time("Lua", field, &xtrace, &uftrace, 1.0 / 3);
	judge_size("Lua", field);
}

BENCHMARK(stock, "the same in a Lua that has no sleds")
{
	struct entrant *field =
		compare(&lua, (const struct tracer *const[]){
				      &untraced, &xtrace_detours,
				      &xtrace_like_detours, &debian_build,
				      &xtrace_debian, &xtrace_counted_debian,
				      &uftrace_dynamic, &bpftrace, NULL });

	for (struct entrant *each = field; each->tracer; each++)
		if (each->tracer->count)
			figure(strf("Events a round, %s", each->tracer->name),
			       "%.0f", median(each->events));
	judge_time("Detours", field, &xtrace_detours, &xtrace_like_detours,
		   1.15);
}

BENCHMARK(memcached, "memcached's CPU time, nine gets to a set")
{
	judge_size("memcached",
		   COMPARE(&memcached, &xtrace, &xtrace_waits, PEERS));
}
