// SPDX-License-Identifier: GPL-2.0-only
/* Two CPUs can fill rings or drain them, but not both. So these are filled by hand. */
#define RIG_RING_SIZE (32U << 20)

#include "counter.h"
#include "ctl/trace/writer.h"
#include "selftests/bench/bench.h"
#include "selftests/lib/check.h"
#include "selftests/lib/ring_rig.h"

#define SITES	32
#define CALLEE	(SITES / 2 - 1)
#define RECORDS (RIG_RING_SIZE / XTRACE_SLOT_SIZE)

static struct ring_rig rig;

/* Each function has two sites, and any tail call goes to the last function. */
static bool explain(struct site_map *map, u32 number, u32 type,
		    struct site_meaning *meaning)
{
	bool is_known = rig_explain(map, number, type, meaning);

	meaning->function = number / 2;
	if (type == XTRACE_RECORD_TAIL)
		meaning->callee = CALLEE;
	return is_known;
}

/* With @jumps, the last function but one ends in a tail call. */
static void fill_rings(bool jumps)
{
	for (u32 i = 0; i < RECORDS; i++) {
		u32 type = i % 2 ? XTRACE_RECORD_EXIT : XTRACE_RECORD_ENTER;
		struct xtrace_record record = {};

		if (jumps && i % SITES == 2 * CALLEE - 1)
			type = XTRACE_RECORD_TAIL;
		record.info = type << 24 | i % SITES;
		for (u32 cpu = 0; cpu < RIG_RINGS; cpu++) {
			rig_stamp(&record, xtrace_read_counter(), cpu + 1);
			rig_append(&rig, cpu, &record, sizeof(record),
				   sizeof(record));
		}
	}
}

static int put_round(void *writer, const struct round *round)
{
	return trace_writer_put(writer, round);
}

static struct encoder *find_encoder(void *writer)
{
	return trace_writer_encoder(writer);
}

/* Nanoseconds an event, until all are in the file. */
static double time_draining(int cpu, bool jumps)
{
	static const struct site_map_ops ops = { .explain = explain };
	struct pairing pairing = {};
	struct catalog catalog = {};
	struct trace_writer *writer;
	u64 nr_events = (u64)RIG_RINGS * RECORDS, start;

	pin(0, cpu);
	if (trace_writer_open("xtrace.data", 0, &catalog, &writer))
		fail_test("cannot create the trace");
	rig_open(&rig, XTRACE_PROTOCOL_RSEQ, put_round, writer);
	rig.sleds.ops = &ops;
	rig.drain.lanes.pairing = &pairing;
	rig.drain.find_encoder = find_encoder;
	if (jumps) {
		relay_hide(&rig.stream.relay, CALLEE, true);
		relay_set_patched(&rig.stream.relay, CALLEE, true);
	}
	fill_rings(jumps);

	start = now_ns();
	if (drain_run(&rig.drain) || trace_writer_close(writer) ||
	    rig.stream.events != nr_events)
		fail_test("the rings were not drained");
	start = now_ns() - start;
	rig_close(&rig);
	remove_outputs();
	return (double)start / (double)nr_events;
}

static void compare(const char *what, bool jumps)
{
	double one[RUNS], two[RUNS];

	for (int run = 0; run < RUNS; run++) {
		one[run] = time_draining(tracer_cpu, jumps);
		two[run] = time_draining(BOTH_CPUS, jumps);
	}
	figure("An event, on one CPU", "%.2f ns", median(one));
	at_least(what, "%.2fx", median(one) / median(two), 1.7);
}

BENCHMARK(lanes, "two full rings, from the look to the file")
{
	compare("Draining two rings, two threads against one", false);
	compare("The same with tail calls that are followed", true);
}
