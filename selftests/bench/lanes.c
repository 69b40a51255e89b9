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

/* If there are @jumps, one in each SITES slots goes to a hidden callee. */
static u64 fill_rings(bool jumps)
{
	u64 nr_events = 0;

	for (u32 i = 0; i < RECORDS; i++) {
		u32 type = i % 2 ? XTRACE_RECORD_EXIT : XTRACE_RECORD_ENTER;
		u32 function = i % SITES / 2;
		struct xtrace_record record = { .info = type << 24 | function };
		bool is_jump = jumps && function == CALLEE - 1;

		for (u32 cpu = 0; cpu < RIG_RINGS; cpu++) {
			rig_stamp(&record, xtrace_read_counter(), cpu + 1);
			if (is_jump)
				rig_jump(&rig, cpu, record, function, CALLEE);
			else
				rig_append(&rig, cpu, &record, sizeof(record),
					   sizeof(record));
		}
		i += is_jump;
		nr_events += RIG_RINGS;
	}
	return nr_events;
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
	struct pairing pairing = {};
	struct catalog catalog = {};
	struct trace_writer *writer;
	u64 nr_events, start;

	pin(0, cpu);
	if (trace_writer_open("xtrace.data", 0, &catalog, &writer))
		fail_test("cannot create the trace");
	rig_open(&rig, XTRACE_PROTOCOL_RSEQ, put_round, writer);
	rig.drain.lanes.pairing = &pairing;
	rig.drain.find_encoder = find_encoder;
	if (jumps) {
		relay_hide(&rig.stream.relay, CALLEE, true);
		relay_set_patched(&rig.stream.relay, CALLEE, true);
	}
	nr_events = fill_rings(jumps);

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
