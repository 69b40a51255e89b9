// SPDX-License-Identifier: GPL-2.0-only
/* What the recorder makes of good and bad ring contents. */
#include "counter.h"
#include "selftests/lib/check.h"
#include "selftests/lib/ring_rig.h"

/* Not harness.h: its struct process is not the recorder's. */
#undef __printf
#include <kselftest_harness.h>

#define TID 4242

static struct ring_rig rig;
static char *seen;

static int describe_round(void *context, const struct round *round)
{
	static const char *const kinds[] = { "enter", "exit", "tail", "custom",
					     "typed" };
	static const char *const causes[] = { "lost", "damage", "late",
					      "clock" };

	for (size_t i = 0; i < round->nr_batches; i++) {
		const struct batch *batch = &round->batches[i];

		for (size_t n = 0; n < batch->count; n++) {
			const struct event *event = &batch->events[n];
			const struct event_data *data =
				event_data(batch, event);
			const struct gap *gap =
				data ? (const void *)data->bytes : NULL;

			if (event->kind == EVENT_GAP && gap)
				seen = strf("%s%s %d;", seen,
					    causes[gap->cause], (int)gap->lost);
			else if (data)
				seen = strf("%s%s %u %#llx;", seen,
					    kinds[event->kind], event->function,
					    *(const unsigned long long *)
						     data->bytes);
			else
				seen = strf("%s%s %u;", seen,
					    kinds[event->kind],
					    event->function);
		}
	}
	return 0;
}

static const char *drain(void)
{
	seen = strf("%s", "");
	drain_run(&rig.drain);
	return seen;
}

static void put_at(u32 type, u32 number, u64 counter)
{
	struct xtrace_record record = { .info = type << 24 | number };

	rig_stamp(&record, counter, TID);
	rig_append(&rig, 0, &record, sizeof(record), sizeof(record));
}

static void put(u32 type, u32 number)
{
	put_at(type, number, xtrace_read_counter());
}

/* A record of two slots, of which the writer gets to write @nr_slots. */
static void put_value(u32 type, u32 number, u64 value, u32 nr_slots)
{
	u64 words[4] = { [3] = value };
	struct xtrace_long_record record = {
		.head.info = type << 24 | sizeof(words), .number = number
	};

	rig_stamp(&record.head, xtrace_read_counter(), TID);
	memcpy(words, &record, sizeof(record));
	rig_append(&rig, 0, words, nr_slots * XTRACE_SLOT_SIZE, sizeof(words));
}

TEST(a_long_record_may_wrap)
{
	rig_open(&rig, XTRACE_PROTOCOL_RSEQ, describe_round, NULL);
	for (u32 i = 1; i < RIG_RING_SIZE / XTRACE_SLOT_SIZE; i++)
		put(XTRACE_RECORD_ENTER, 1);
	drain();
	put_value(XTRACE_RECORD_ENTER_FIRST_ARG, 7, UINT64_MAX, 2);
	put(XTRACE_RECORD_EXIT, 7);
	EXPECT_STREQ("enter 7 0xffffffffffffffff;exit 7;", drain());
	EXPECT_EQ(rig_ring(&rig, 0)->head, rig_ring(&rig, 0)->tail);
}

TEST(an_old_compilers_event_type_has_16_bits)
{
	rig_open(&rig, XTRACE_PROTOCOL_RSEQ, describe_round, NULL);
	put_value(XTRACE_RECORD_TYPED_EVENT, 3, 0xdead00001234, 2);
	EXPECT_STREQ("typed 3 0x1234;", drain());
}

TEST(a_record_from_after_the_look_waits_for_the_next)
{
	rig_open(&rig, XTRACE_PROTOCOL_RSEQ, describe_round, NULL);
	put(XTRACE_RECORD_ENTER, 1);
	window_advance(&rig.drain.window);
	put(XTRACE_RECORD_EXIT, 1);

	ring_look(&rig.stream.readers[0], &rig.drain.window,
		  &(struct ring_loss){});
	ring_refill(&rig.stream.readers[0], &rig.drain.window,
		    RING_BUFFER_EVENTS);
	EXPECT_EQ(1, rig.stream.readers[0].count);
	EXPECT_EQ(XTRACE_SLOT_SIZE, rig_ring(&rig, 0)->tail);
}

TEST(counters_that_disagree_are_reported)
{
	const u64 skew = UINT64_C(1) << 36;

	rig_open(&rig, XTRACE_PROTOCOL_RSEQ, describe_round, NULL);
	put_at(XTRACE_RECORD_ENTER, 1, xtrace_read_counter() + skew);
	EXPECT_TRUE(check_contains(drain(), "clock 0;"));

	for (int i = 0; i < 100; i++)
		put_at(XTRACE_RECORD_ENTER, 1, xtrace_read_counter() - skew);
	EXPECT_TRUE(check_contains(drain(), "clock 0;"));
	EXPECT_EQ(101, rig.stream.events);
}

TEST(losses_are_counted_once)
{
	rig_open(&rig, XTRACE_PROTOCOL_RSEQ, describe_round, NULL);
	usleep(1000);
	rig_ring(&rig, 1)->lost = 17;
	EXPECT_STREQ("lost 17;", drain());
	EXPECT_STREQ("", drain());
	rig_ring(&rig, 1)->lost = UINT64_MAX / 2;
	EXPECT_STREQ("damage 0;", drain());
	EXPECT_EQ(17, rig.stream.lost);
}

TEST(nonsense_is_damage_and_reading_goes_on)
{
	rig_open(&rig, XTRACE_PROTOCOL_RSEQ, describe_round, NULL);
	put(XTRACE_RECORD_ENTER, 1);
	put(XTRACE_RECORD_ENTER, RIG_SLEDS);
	put(XTRACE_RECORD_ENTER, 2);
	EXPECT_STREQ("enter 1;damage 0;", drain());

	put(0, 0);
	EXPECT_STREQ("damage 0;", drain());
	put_value(XTRACE_RECORD_ENTER_VALUES, 1, 0, 2);
	EXPECT_STREQ("damage 0;", drain());
	rig_ring(&rig, 0)->head += 2 * RIG_RING_SIZE;
	EXPECT_STREQ("damage 0;", drain());

	put(XTRACE_RECORD_TAIL, 3);
	EXPECT_STREQ("tail 3;", drain());
}

TEST(half_an_atomic_record_is_cancelled)
{
	rig_open(&rig, XTRACE_PROTOCOL_ATOMIC, describe_round, NULL);
	put_value(XTRACE_RECORD_ENTER_FIRST_ARG, 1, 5, 1);
	put_value(XTRACE_RECORD_ENTER_FIRST_ARG, 2, 6, 2);
	EXPECT_STREQ("enter 2 0x6;", drain());
}

TEST_HARNESS_MAIN
