// SPDX-License-Identifier: GPL-2.0-only
/* --min-duration changes what is stored, and none of the figures. */
#include "ctl/analysis/calls/stats.h"
#include "ctl/analysis/open.h"
#include "ctl/record/policy/duration_filter.h"
#include "ctl/trace/writer.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/history.h"

#define SEEDS 24
#define STEPS 10000
#define PATH  "filterd.data"

struct recording {
	struct duration_filter *filter;
	struct trace_writer *writer;
	u64 watermark;
	/* Flush after every so many rounds, as snapshots do; 0 for never. */
	unsigned int flush_interval;
	unsigned int nr_rounds;
};

static void store(struct recording *recording, const struct round *round)
{
	for (size_t i = 0; i < round->batches->count; i++) {
		u64 time = round->batches->events[i].time;

		if (time < recording->watermark || time > round->watermark)
			fail_test("an event is outside its round");
		recording->watermark = time;
	}
	recording->watermark = round->watermark;
	if (trace_writer_put(recording->writer, round))
		fail_test("cannot write the trace");
}

static void put(void *context, const struct round *round)
{
	struct recording *recording = context;

	store(recording, duration_filter_put(recording->filter, round));
	if (++recording->nr_rounds == recording->flush_interval) {
		store(recording, duration_filter_flush(recording->filter));
		recording->nr_rounds = 0;
	}
}

static void sift(struct history *history, u64 min_duration_ns,
		 unsigned int flush_interval, struct stats *stats)
{
	struct recording recording = {
		.filter = duration_filter_new(min_duration_ns,
					      100 * NSEC_PER_USEC),
		.flush_interval = flush_interval,
	};

	if (trace_writer_open(PATH, 0, &history->synth->catalog,
			      &recording.writer))
		fail_test("cannot create the trace");
	history_play(history, min(history->events.count / 2, 300), put,
		     &recording);
	store(&recording, duration_filter_flush(recording.filter));
	if (trace_writer_close(recording.writer))
		fail_test("cannot close the trace");
	duration_filter_free(recording.filter);
	stats_of_file(stats, PATH);
}

static void compare(struct __test_metadata *_metadata,
		    const struct function_stats *want,
		    const struct function_stats *got)
{
	ASSERT_EQ(want->calls, got->calls);
	ASSERT_EQ(want->unwound, got->unwound);
	ASSERT_EQ(want->unfinished, got->unfinished);
	ASSERT_EQ(want->spans_loss, got->spans_loss);
	ASSERT_EQ(want->counted, got->counted);
	ASSERT_EQ(want->tail_untraced, got->tail_untraced);
	ASSERT_EQ(want->timeless, got->timeless);
	ASSERT_EQ(want->unsure_ns, got->unsure_ns);
	ASSERT_EQ(want->durations.count, got->durations.count);
	ASSERT_EQ(want->durations.sum, got->durations.sum);
	ASSERT_EQ(want->self_ns, got->self_ns);
	ASSERT_EQ(want->total_ns, got->total_ns);
	for (int percent = 0; percent <= 100; percent += 10)
		ASSERT_EQ(histogram_quantile(&want->durations, percent / 100.0),
			  histogram_quantile(&got->durations, percent / 100.0));
}

static void check_seeds(struct __test_metadata *_metadata,
			unsigned int features, bool scramble)
{
	static const u64 durations[] = { 100, 1000, 30000, NSEC_PER_SEC };

	for (u64 seed = 0; seed < SEEDS; seed++) {
		struct stats whole, sifted;
		struct history history;

		history_make(&history, seed, STEPS, features);
		if (scramble)
			history_scramble(&history);
		history_save(&history, "whole.data", 0);
		stats_of_file(&whole, "whole.data");
		sift(&history, durations[seed % ARRAY_SIZE(durations)],
		     seed % 3 * 5, &sifted);

		EXPECT_GT(sifted.hidden, STEPS / 20);
		EXPECT_LE(sifted.events + sifted.hidden, whole.events);
		EXPECT_EQ(whole.lost, sifted.lost);
		EXPECT_EQ(whole.orphans, sifted.orphans);
		for (u32 i = 0; i < HISTORY_FUNCTIONS; i++)
			compare(_metadata, stats_function(&whole, i),
				stats_function(&sifted, i));
		stats_release(&whole);
		stats_release(&sifted);
		history_release(&history);
	}
}

TEST(figures_stay_exact)
{
	check_seeds(_metadata, WITH_DATA, false);
}

TEST(figures_stay_exact_with_unwinds)
{
	check_seeds(_metadata, WITH_UNWINDS, false);
}

TEST(figures_stay_exact_with_losses)
{
	check_seeds(_metadata, WITH_UNWINDS | WITH_LOSSES | WITH_DATA, false);
}

TEST(figures_stay_exact_with_everything)
{
	check_seeds(_metadata, WITH_NUMBERS - 1, false);
}

TEST(figures_stay_exact_with_fibers_and_nonsense)
{
	check_seeds(_metadata, WITH_UNWINDS | WITH_LOSSES, true);
}

/* The entries in the file, by name. */
static char *stored_calls(struct synth *synth, u64 min_duration_ns)
{
	struct history history = { .synth = synth,
				   .events = synth_batch(synth) };
	struct trace_reader *reader;
	struct batch batch;
	struct stats stats;
	char *text = strf("%s", "");

	sift(&history, min_duration_ns, 0, &stats);
	if (trace_open(PATH, NULL, &reader))
		fail_test("cannot open the trace");
	if (reader->catalog.start_ns != SYNTH_START)
		fail_test("the trace's start has moved");
	while (trace_next(reader, &batch) > 0)
		for (size_t i = 0; i < batch.count; i++)
			if (batch.events[i].kind == EVENT_ENTER)
				text = strf(
					"%s %s", text,
					reader->catalog.functions
						.items[batch.events[i].function]
						.name);
	return text;
}

TEST(only_long_calls_are_stored)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "main");
	synth_call(synth, 10, 109, "under");
	synth_enter(synth, 200, "exactly");
	synth_call(synth, 210, 220, "under");
	synth_exit(synth, 300);
	synth_enter(synth, 400, "jumps");
	synth_tail(synth, 410, "under");
	synth_call(synth, 411, 420, "under");
	synth_enter(synth, 500, "jumps");
	synth_tail(synth, 510, "untraced");
	synth_enter(synth, 520, "unfinished");
	EXPECT_STREQ(" main exactly unfinished", stored_calls(synth, 100));
}

TEST(a_custom_event_keeps_the_calls_around_it)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "logs");
	synth_call(synth, 1, 2, "short");
	synth_event(synth, 3, EVENT_CUSTOM, NULL);
	synth_data(synth, "hello", 5);
	synth_call(synth, 4, 5, "short");
	synth_exit(synth, 6);
	EXPECT_STREQ(" logs", stored_calls(synth, 100));
}

TEST(the_first_threads_have_their_own_summaries)
{
	const u32 nr_threads = 100;
	u32 own = 0, shared = 0;
	struct synth *synth = synth_new();
	struct trace_reader *reader;
	struct batch batch;

	for (u32 i = 0; i < nr_threads; i++) {
		synth_thread(synth, 1 + i, NULL);
		synth_call(synth, 10 * i, 10 * i + 5, "request");
	}
	EXPECT_STREQ("", stored_calls(synth, 100));
	ASSERT_EQ(0, trace_open(PATH, NULL, &reader));
	while (trace_next(reader, &batch) > 0)
		for (size_t i = 0; i < batch.count; i++)
			if (batch.events[i].kind == EVENT_SUMMARY)
				++*(batch.events[i].tid ? &own : &shared);
	EXPECT_EQ(SUMMARY_MAX_THREADS, own);
	EXPECT_EQ(1, shared);
}

TEST_HARNESS_MAIN
