// SPDX-License-Identifier: GPL-2.0-only
/* Full rings of all sorts of records, from the rings to a trace and back. */
#define RIG_RING_SIZE (2U << 20)

#include <unistd.h>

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
#define THREADS	  6
/* Hidden callees. Pressure sheds the second at times, and the last has no entry. */
#define HIDDEN FUNCTIONS
#define SHED   (HIDDEN + 1)
#define LEAF   (HIDDEN + 2)

struct expected {
	struct event event;
	u64 size;
	u64 values[XTRACE_INTEGER_ARGS + XTRACE_FLOAT_ARGS];
};

/* An open call: of which traced function, if any, and the function that it is in. */
struct frame {
	u32 traced;
	u32 running;
	bool has_entered;
};

struct actor {
	u32 cpu;
	struct frame frames[4];
	u32 depth;
};

static struct ring_rig rig;
static struct history dice;
static VEC(struct expected) written[THREADS];
static struct loads loads[RIG_RINGS];
static u32 nr_joins;
static struct actor actors[THREADS] = { [1].cpu = 1, [3].cpu = 1 };
static bool is_shed;
static u64 nr_wasted, nr_counted_wasted;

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

static bool rings_have_room(void)
{
	for (u32 cpu = 0; cpu < RIG_RINGS; cpu++)
		if (rig_ring(&rig, cpu)->head - rig_ring(&rig, cpu)->tail >=
		    RIG_RING_SIZE / 5 * 3)
			return false;
	return true;
}

static void fill_rings(void)
{
	while (rings_have_room())
		for (u32 cpu = 0; cpu < RIG_RINGS; cpu++)
			write_record(cpu);
}

/* Two threads stay where they are, two move seldom, and two often. */
static bool may_move(u32 thread)
{
	u64 start = now_ns();

	if (thread < 2 || roll(thread < 4 ? 10000 : 50))
		return false;
	actors[thread].cpu ^= 1;
	while (now_ns() < start + NSEC_PER_USEC)
		;
	return true;
}

/* Write the thread's next record. Returns its event, as if nothing were hidden. */
static struct event act(u32 thread, u8 kind, u32 function, u32 callee)
{
	struct actor *actor = &actors[thread];
	bool is_stamped = may_move(thread) || kind == EVENT_TAIL || roll(2);
	u32 type = kind == EVENT_ENTER ? XTRACE_RECORD_ENTER :
					 XTRACE_RECORD_EXIT;
	struct xtrace_record record = { .info = type << 24 | function,
					.stack = 16 * actor->depth };
	struct event event = { .function = function,
			       .tid = 100 * thread + 1,
			       .stack = record.stack,
			       .aux = callee,
			       .cpu = rig.stream.readers[actor->cpu].cpu,
			       .kind = kind };

	/* Such an event has the time of the one before, and must keep its place. */
	if (!is_stamped && written[thread].count) {
		record.info |= INFO_COUNTED | INFO_UNSTAMPED;
		event.flags = EVENT_UNTIMED;
	}
	rig_stamp(&record, event.flags ? 0 : xtrace_read_counter(), event.tid);
	if (kind == EVENT_TAIL)
		rig_jump(&rig, actor->cpu, record, function, callee);
	else
		rig_append(&rig, actor->cpu, &record, sizeof(record),
			   sizeof(record));
	return event;
}

/* The trace is to have @event as one of @function, if that is any. */
static void expect_as(u32 function, struct event event)
{
	event.function = function;
	if (function == NO_FUNCTION)
		nr_wasted++;
	else
		vec_push(&written[event.tid / 100],
			 (struct expected){ .event = event });
}

static void call(u32 thread)
{
	struct actor *actor = &actors[thread];
	u32 function = roll(HIDDEN + 1);
	struct frame *frame = &actor->frames[actor->depth++];

	*frame = (struct frame){ function == HIDDEN ? NO_FUNCTION : function,
				 function, true };
	expect_as(frame->traced,
		  act(thread, EVENT_ENTER, function, NO_FUNCTION));
}

static void jump(u32 thread, struct frame *frame, u32 callee)
{
	struct event event = act(thread, EVENT_TAIL, frame->running, callee);

	if (callee == SHED && is_shed) {
		event.aux = NO_FUNCTION;
		expect_as(frame->traced, event);
		actors[thread].depth--;
		return;
	}
	event.flags = EVENT_FOLLOWED;
	/* A hidden callee's own jump is left out. */
	if (frame->running == frame->traced)
		expect_as(frame->traced, event);
	frame->running = callee;
	frame->has_entered = callee == LEAF;
}

static void take_a_step(u32 thread, bool may_go_on)
{
	struct actor *actor = &actors[thread];
	struct frame *frame;

	if (!actor->depth) {
		call(thread);
		return;
	}
	frame = &actor->frames[actor->depth - 1];
	if (!frame->has_entered) {
		act(thread, EVENT_ENTER, frame->running, NO_FUNCTION);
		frame->has_entered = true;
	} else if (may_go_on && actor->depth < ARRAY_SIZE(actor->frames) &&
		   !roll(3)) {
		call(thread);
	} else if (may_go_on && frame->traced != NO_FUNCTION && !roll(3)) {
		jump(thread, frame, HIDDEN + roll(3));
	} else {
		expect_as(frame->traced,
			  act(thread, EVENT_EXIT, frame->running, NO_FUNCTION));
		actor->depth--;
	}
}

/* Well apart from any call, as the rings' times are from another clock. */
static void shed(bool on)
{
	for (u32 thread = 0; thread < THREADS; thread++)
		while (actors[thread].depth)
			take_a_step(thread, false);
	usleep(1000);
	stream_note_function(&rig.stream, SHED, !on, CHANGE_BY_PRESSURE);
	is_shed = on;
	usleep(1000);
}

/* Calls stay open from one look to the next. */
static void fill_with_tail_calls(void)
{
	for (u32 callee = HIDDEN; callee <= LEAF; callee++) {
		relay_hide(&rig.stream.relay, callee, callee != LEAF);
		relay_set_patched(&rig.stream.relay, callee, true);
	}
	usleep(1000);
	for (u32 i = 1; rings_have_room(); i++) {
		u32 thread = roll(THREADS);

		if (i == 2000 || i == 4000)
			shed(!is_shed);
		for (u64 left = roll(20); left; left--)
			take_a_step(thread, true);
	}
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

static void record(u32 protocol, bool may_split, void (*fill)(void))
{
	struct subscriber subscriber = { .batch = count_batch, .join = join };
	struct synth *synth = synth_new();
	struct pairing pairing = {};
	struct trace_writer *writer;

	for (int i = 0; i <= LEAF; i++)
		synth_function(synth, strf("f%d", i));
	synth->catalog.start_ns = now_ns();
	if (trace_writer_open(PATH, 0, &synth->catalog, &writer))
		fail_test("cannot create the trace");
	rig_open(&rig, protocol, put_round, writer);
	pairing_subscribe(&pairing, &subscriber);
	rig.drain.lanes.pairing = &pairing;
	rig.drain.find_encoder = may_split ? find_encoder : NULL;
	for (int i = 0; i < LOOKS; i++) {
		fill();
		drain_run(&rig.drain);
	}
	if (trace_writer_close(writer))
		fail_test("cannot close the trace");
	nr_counted_wasted = rig.stream.relay.wasted;
	rig_close(&rig);
}

static bool is_as_written(const struct batch *batch, const struct event *event,
			  struct expected *expected)
{
	struct batch alone = { .data = (u8 *)&expected->size };

	expected->event.time = event->time;
	if (expected->event.kind != EVENT_TAIL)
		expected->event.aux = expected->size ? 0 : NO_FUNCTION;
	return events_equal(batch, event, &alone, &expected->event);
}

static void expect_all_events(struct __test_metadata *_metadata)
{
	size_t next[THREADS] = {};
	u64 events[FUNCTIONS] = {};
	struct trace_reader *reader;
	struct batch batch;
	u64 time = 0;

	ASSERT_EQ(0, trace_open(PATH, NULL, &reader));
	while (trace_next(reader, &batch) > 0) {
		for (size_t i = 0; i < batch.count; i++) {
			const struct event *event = &batch.events[i];
			u32 thread = event->tid / 100;

			ASSERT_TRUE(event_is_from_target(event));
			ASSERT_LE(time, event->time);
			ASSERT_LT(next[thread], written[thread].count);
			ASSERT_TRUE(is_as_written(
				&batch, event,
				&written[thread].items[next[thread]++]));
			time = event->time;
			events[event->function]++;
		}
	}
	trace_close(reader);
	for (u32 thread = 0; thread < THREADS; thread++)
		EXPECT_EQ(written[thread].count, next[thread]);
	EXPECT_EQ(nr_wasted, nr_counted_wasted);
	for (u32 function = 0; function < FUNCTIONS; function++)
		EXPECT_EQ(events[function],
			  loads[0].all.items[function].events);
}

TEST(on_one_thread)
{
	record(XTRACE_PROTOCOL_RSEQ, false, fill_rings);
	expect_all_events(_metadata);
	EXPECT_EQ(0, nr_joins);
}

TEST(on_a_thread_for_each_ring)
{
	record(XTRACE_PROTOCOL_RSEQ, true, fill_rings);
	expect_all_events(_metadata);
	EXPECT_EQ(usable_cpus() > 1 ? LOOKS : 0, nr_joins);
}

TEST(with_the_atomic_protocol)
{
	record(XTRACE_PROTOCOL_ATOMIC, true, fill_rings);
	expect_all_events(_metadata);
}

TEST(tail_calls_on_one_thread)
{
	record(XTRACE_PROTOCOL_RSEQ, false, fill_with_tail_calls);
	expect_all_events(_metadata);
}

TEST(tail_calls_that_end_in_another_lane)
{
	record(XTRACE_PROTOCOL_RSEQ, true, fill_with_tail_calls);
	expect_all_events(_metadata);
	EXPECT_EQ(usable_cpus() > 1 ? LOOKS : 0, nr_joins);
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
