// SPDX-License-Identifier: GPL-2.0-only
/* Reading a trace makes the same callbacks with shortcuts and threads as without. */
#include <sched.h>

#include "ctl/analysis/open.h"
#include "ctl/analysis/views/profile.h"
#include "ctl/util/bytes.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/history.h"

#define PATH  "xtrace.data"
#define STEPS 20000

struct transcript {
	struct bytes bytes;
	size_t nr_calls;
	size_t nr_folded;
};

#define write_down(context, ...)                            \
	bytes_put(&((struct transcript *)(context))->bytes, \
		  ((u64[]){ __VA_ARGS__ }), sizeof((u64[]){ __VA_ARGS__ }))

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	struct transcript *transcript = context;

	write_down(transcript, call->function, call->process, call->tid,
		   call->outcome, call->flags, call->start, call->end,
		   call->self_ns, call->total_ns, call->hidden_ns,
		   call->unsure_ns, call->events, call->self_events,
		   call->thread ? call->thread->tid : 0);
	transcript->nr_calls++;
	transcript->nr_folded += !call->stack;
}

static void on_bound(void *context, struct call *call)
{
	write_down(context, call->function, call->flags, call->end);
}

static void on_thread_end(void *context, struct call_thread *thread)
{
	write_down(context, thread->tid, thread->first, thread->last,
		   thread->events);
}

static const struct calls_ops ops = { .close = on_close,
				      .bound = on_bound,
				      .thread_end = on_thread_end,
				      .is_flat = true };

/* Returns the share of calls that took the shortcut. */
static double compare(u64 seed, unsigned int features, bool is_scrambled)
{
	struct transcript plain = {}, folded = {};
	struct calls *calls = calls_new(&ops, &plain);
	struct trace_reader *reader;
	struct history history;
	struct batch batch;

	history_make(&history, seed, STEPS, features);
	if (is_scrambled)
		history_scramble(&history);
	history_save(&history, PATH, 0);
	if (trace_open(PATH, NULL, &reader) ||
	    calls_read(reader, &ops, &folded))
		fail_test("cannot read the trace");
	trace_rewind(reader);
	while (trace_next(reader, &batch) > 0)
		calls_feed(calls, &batch);
	calls_finish(calls, reader->watermark);

	if (plain.bytes.count != folded.bytes.count ||
	    memcmp(plain.bytes.items, folded.bytes.items, plain.bytes.count))
		fail_test("the calls of history %d differ", (int)seed);
	calls_free(calls);
	trace_close(reader);
	history_release(&history);
	vec_free(&plain.bytes);
	vec_free(&folded.bytes);
	return (double)folded.nr_folded / (double)folded.nr_calls;
}

static u64 nr_seeds(void)
{
	return test_runs_on_foreign_cpu() ? 2 : 30;
}

/* Threads take turns every few calls, and a tree has one thread's events alone. */
TEST(of_a_regular_program)
{
	EXPECT_TRUE(compare(1, 0, false) > 0.25);
}

TEST(with_any_mix_of_features)
{
	for (u64 seed = 1; seed <= nr_seeds(); seed++)
		EXPECT_TRUE(compare(seed, seed * 421 % WITH_NUMBERS, false) >
			    0);
}

TEST(of_what_no_program_could_do)
{
	for (u64 seed = 1; seed <= nr_seeds(); seed++)
		EXPECT_TRUE(compare(seed, WITH_UNWINDS | WITH_LOSSES, true) >
			    0);
}

TEST(a_report_has_the_figures_of_the_plain_pass)
{
	struct scope scope = {};
	struct profile profile = { .scope = &scope };
	struct stats plain = {};
	struct calls *calls = calls_new(&stats_ops, &plain);
	struct trace_reader *reader;
	struct history history;

	history_make(&history, 7, STEPS, WITH_UNWINDS | WITH_LOSSES);
	history_save(&history, PATH, 0);
	ASSERT_EQ(0, trace_open(PATH, NULL, &reader));
	ASSERT_EQ(0, scope_resolve(&scope, &reader->catalog));
	ASSERT_EQ(0, profile_read(&profile, reader));
	coverage_start(&plain.coverage, &reader->catalog, 0);
	calls_feed(calls, &history.events);
	calls_finish(calls, reader->watermark);

	for (u32 i = 0; i < HISTORY_FUNCTIONS; i++) {
		const struct function_stats *a = stats_function(&plain, i);
		const struct function_stats *b =
			stats_function(&profile.stats, i);

		EXPECT_EQ(a->calls, b->calls);
		EXPECT_EQ(a->total_ns, b->total_ns);
		EXPECT_EQ(a->self_ns, b->self_ns);
		EXPECT_EQ(a->durations.sum, b->durations.sum);
		EXPECT_EQ(histogram_quantile(&a->durations, 0.9),
			  histogram_quantile(&b->durations, 0.9));
	}
}

TEST(on_one_cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(one), &one));
	EXPECT_TRUE(compare(1, WITH_UNWINDS | WITH_DATA, false) > 0.25);
}

TEST_HARNESS_MAIN
