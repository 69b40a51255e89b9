// SPDX-License-Identifier: GPL-2.0-only
/* Full rings of all sorts of records, from the rings to a trace and back. */
#define RIG_RING_SIZE (1U << 20)

#include "counter.h"
#include "ctl/analysis/open.h"
#include "ctl/record/policy/loads.h"
#include "ctl/trace/writer.h"
#include "selftests/lib/check.h"
#include "selftests/lib/ring_rig.h"
#include "selftests/lib/history.h"

/* Not harness.h: its struct process is not the recorder's. */
#undef __printf
#include <kselftest_harness.h>

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT (3 * PATIENCE_SECONDS)

#define PATH	  "xtrace.data"
#define FUNCTIONS 10
#define LOOKS	  2

struct expected {
	struct event event;
	u64 size;
	u64 values[XTRACE_INTEGER_ARGS + XTRACE_FLOAT_ARGS];
};

static struct ring_rig rig;
static struct history dice;
static VEC(struct expected) written[RIG_RINGS];
static struct loads loads[RIG_RINGS];
static u32 nr_joins;

static u64 roll(u64 limit)
{
	return history_random(&dice, limit);
}

/* Mostly the same as last time, and else of any length. */
static void choose_values(struct expected *new, size_t count)
{
	new->event.flags = EVENT_HAS_DATA;
	new->size = count * sizeof(u64);
	for (size_t i = 0; i < count; i++)
		new->values[i] = roll(4) ? i : roll(UINT64_MAX) >> roll(64);
}

static void write_values(u32 cpu, struct expected *new,
			 struct xtrace_record head)
{
	bool enters = new->event.kind == EVENT_ENTER;
	u32 type = enters ? XTRACE_RECORD_ENTER_VALUES :
			    XTRACE_RECORD_EXIT_VALUES;
	struct {
		struct xtrace_long_record start;
		u64 values[ARRAY_SIZE(new->values) + 1];
	} record = { .start = { .head = head, .number = new->event.function } };
	u32 size;

	choose_values(new,
		      enters ? ARRAY_SIZE(new->values) :
			       XTRACE_INTEGER_RESULTS + XTRACE_FLOAT_RESULTS);
	size = sizeof(record.start) + new->size;
	record.start.head.info = type << 24 | size;
	memcpy(record.values, new->values, new->size);
	size = round_up(size, XTRACE_SLOT_SIZE);
	rig_append(&rig, cpu, &record, size, size);
}

/* Long stretches repeat themselves, and so take the shortcuts. */
static void write_record(u32 cpu)
{
	size_t index = written[cpu].count, stretch = index / 100;
	struct expected new = { .event = {
					.function =
						roll(50) ?
							index / 2 % FUNCTIONS :
							roll(FUNCTIONS),
					.tid = 100 * cpu + 1 + index / 333 % 3,
					.stack = roll(50) ? index % 4 * 16 :
							    roll(UINT32_MAX),
					.cpu = rig.stream.readers[cpu].cpu,
					.kind = index % 2 ? EVENT_EXIT :
							    EVENT_ENTER,
				} };
	u32 type = index % 2 ? XTRACE_RECORD_EXIT : XTRACE_RECORD_ENTER;
	struct xtrace_record record = { .info = type << 24 | new.event.function,
					.stack = new.event.stack };

	rig_stamp(&record, xtrace_read_counter(), new.event.tid);
	if (stretch % 3 == 1 && roll(4)) {
		record.info |= INFO_COUNTED | INFO_UNSTAMPED;
		rig_stamp(&record, 0, new.event.tid);
		new.event.flags = EVENT_UNTIMED;
	}
	if (stretch % 7 == 2 && !new.event.flags)
		write_values(cpu, &new, record);
	else
		rig_append(&rig, cpu, &record, sizeof(record), sizeof(record));
	vec_push(&written[cpu], new);
}

static void fill_rings(void)
{
	while (rig_ring(&rig, 0)->head - rig_ring(&rig, 0)->tail <
	       RIG_RING_SIZE / 5 * 3)
		for (u32 cpu = 0; cpu < RIG_RINGS; cpu++)
			write_record(cpu);
}

static int put_round(void *writer, const struct round *round)
{
	pairing_feed(rig.drain.lanes.pairing, round);
	return trace_writer_put(writer, round);
}

static struct encoder *find_encoder(void *writer)
{
	return trace_writer_encoder(writer);
}

static void count_batch(struct subscriber *self, const struct batch *batch,
			u32 lane)
{
	loads_count(&loads[lane], batch);
}

static void join(struct subscriber *self, u32 count)
{
	loads_move(&loads[0], &loads[1]);
	nr_joins++;
}

static void record(u32 protocol, bool may_split)
{
	struct subscriber subscriber = { .batch = count_batch, .join = join };
	struct synth *synth = synth_new();
	struct pairing pairing = {};
	struct trace_writer *writer;

	for (int i = 0; i < FUNCTIONS; i++)
		synth_function(synth, strf("f%d", i));
	synth->catalog.start_ns = now_ns();
	if (trace_writer_open(PATH, 0, &synth->catalog, &writer))
		fail_test("cannot create the trace");
	rig_open(&rig, protocol, put_round, writer);
	pairing_subscribe(&pairing, &subscriber);
	rig.drain.lanes.pairing = &pairing;
	rig.drain.find_encoder = may_split ? find_encoder : NULL;
	for (int i = 0; i < LOOKS; i++) {
		fill_rings();
		drain_run(&rig.drain);
	}
	if (trace_writer_close(writer))
		fail_test("cannot close the trace");
	rig_close(&rig);
}

static bool is_as_written(const struct batch *batch, const struct event *event,
			  struct expected *expected)
{
	struct batch alone = { .data = (u8 *)&expected->size };

	expected->event.time = event->time;
	expected->event.aux = expected->size ? 0 : NO_FUNCTION;
	return events_equal(batch, event, &alone, &expected->event);
}

static void expect_all_events(struct __test_metadata *_metadata)
{
	size_t next[RIG_RINGS] = {};
	u64 events[FUNCTIONS] = {};
	struct trace_reader *reader;
	struct batch batch;
	u64 time = 0;

	ASSERT_EQ(0, trace_open(PATH, NULL, &reader));
	while (trace_next(reader, &batch) > 0) {
		for (size_t i = 0; i < batch.count; i++) {
			const struct event *event = &batch.events[i];
			u32 cpu = event->tid / 100;

			ASSERT_TRUE(event_is_from_target(event));
			ASSERT_LE(time, event->time);
			ASSERT_LT(next[cpu], written[cpu].count);
			ASSERT_TRUE(is_as_written(
				&batch, event,
				&written[cpu].items[next[cpu]++]));
			time = event->time;
			events[event->function]++;
		}
	}
	trace_close(reader);
	for (u32 cpu = 0; cpu < RIG_RINGS; cpu++)
		EXPECT_EQ(written[cpu].count, next[cpu]);
	for (u32 function = 0; function < FUNCTIONS; function++)
		EXPECT_EQ(events[function],
			  loads[0].all.items[function].events);
}

TEST(on_one_thread)
{
	record(XTRACE_PROTOCOL_RSEQ, false);
	expect_all_events(_metadata);
	EXPECT_EQ(0, nr_joins);
}

TEST(on_a_thread_for_each_ring)
{
	record(XTRACE_PROTOCOL_RSEQ, true);
	expect_all_events(_metadata);
	EXPECT_EQ(usable_cpus() > 1 ? LOOKS : 0, nr_joins);
}

TEST(with_the_atomic_protocol)
{
	record(XTRACE_PROTOCOL_ATOMIC, true);
	expect_all_events(_metadata);
}

TEST(the_recorder_moves_only_to_a_spare_cpu_and_stays_free)
{
	struct placement placement = {};
	cpu_set_t before, after;

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(before), &before));
	placement.used = before;
	EXPECT_FALSE(placement_review(&placement, 0));

	/* The scheduler may move it off that CPU first. */
	while (CPU_COUNT(&before) > 1) {
		placement_note(&placement, sched_getcpu());
		if (placement_review(&placement, placement.review_ns))
			break;
	}
	ASSERT_EQ(0, sched_getaffinity(0, sizeof(after), &after));
	EXPECT_TRUE(CPU_EQUAL(&before, &after));
}

TEST_HARNESS_MAIN
