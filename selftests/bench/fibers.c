// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/util/clock.h"
#include "selftests/bench/bench.h"
#include "selftests/lib/synth.h"
#include "selftests/lib/xtracectl.h"
#include "uapi/xtrace_ring.h"

#define EVENTS	   1000000
#define STACK_SIZE (256U << 10)

static void add_event(struct synth *synth, enum event_kind kind,
		      const char *name, u64 pointer)
{
	synth_event(synth, synth->events.count, kind, name)->stack =
		xtrace_record_stack(pointer);
}

/* The fibers take turns, whose number is the same for any @count. */
static double time_report(u64 count, const char *path)
{
	const u64 scheduler = UINT64_C(0x7ffc12345678);
	struct synth *synth = synth_new();
	double times[RUNS];

	for (u64 turn = 0; turn < EVENTS / 4; turn++) {
		u64 stack =
			UINT64_C(0x7e8000000f88) + turn % count * STACK_SIZE;

		add_event(synth, EVENT_ENTER, "resume", scheduler);
		if (turn >= count)
			add_event(synth, EVENT_EXIT, "job", stack);
		add_event(synth, EVENT_ENTER, "job", stack);
		add_event(synth, EVENT_EXIT, "resume", scheduler);
	}
	synth_save(synth, path);
	for (int run = 0; run < RUNS; run++) {
		u64 start = now_ns();

		json_decref(xtracectl_json("report", "--json", path));
		times[run] = (double)(now_ns() - start) / EVENTS;
	}
	return median(times);
}

BENCHMARK(fibers, "xtracectl report reads a million events of many fibers")
{
	double few = time_report(10000, "few.data");
	double many = time_report(100000, "many.data");

	figure("An event, among 10,000 fibers", "%.0f ns", few);
	figure("An event, among 100,000 fibers", "%.0f ns", many);
	at_most("report: an event among ten times the fibers", "%.2fx",
		many / few, 3);
}
