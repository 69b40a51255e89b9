// SPDX-License-Identifier: GPL-2.0-only
/* The rules by which events become calls, one at a time. */
#include "ctl/analysis/calls/stats.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/synth.h"
#include "uapi/xtrace_ring.h"

#define END 1000

struct transcript {
	const struct catalog *catalog;
	char *text;
};

static const char *name_of(const struct transcript *transcript, u32 function)
{
	return transcript->catalog->functions.items[function].name;
}

static void on_close(void *context, struct call *call,
		     const struct event_data *result)
{
	static const char *const outcomes[] = {
		[CALL_RETURNED] = "",	     [CALL_TAIL] = "!tail",
		[CALL_UNWOUND] = "!unwound", [CALL_UNFINISHED] = "!unfinished",
		[CALL_SPANS_LOSS] = "!loss", [CALL_ENTRY_ONLY] = "!entry",
		[CALL_COUNTED] = "!counted", [CALL_TAIL_UNTRACED] = "!jumped",
	};
	struct transcript *transcript = context;

	transcript->text =
		strf("%s %s:%" PRIu64 "/%" PRIu64 "%s%s", transcript->text,
		     name_of(transcript, call->function), call->total_ns,
		     call->self_ns, outcomes[call->outcome],
		     call->flags & CALL_TRACING_OFF ? "-off" : "");
	if (call->unsure_ns)
		transcript->text = strf("%s+%" PRIu64 "?", transcript->text,
					call->unsure_ns);
}

static void on_bound(void *context, struct call *call)
{
	struct transcript *transcript = context;

	transcript->text = strf("%s %s<=%" PRIu64, transcript->text,
				name_of(transcript, call->function),
				call_duration(call));
}

static void on_orphan(void *context, struct call_thread *thread,
		      const struct event *event,
		      const struct event_data *result)
{
	struct transcript *transcript = context;

	transcript->text = strf("%s %s!orphan", transcript->text,
				name_of(transcript, event->function));
}

/* Each call as it closes: "name:total/self", and any outcome but a return. */
static const char *pair(struct synth *synth)
{
	static const struct calls_ops ops = { .close = on_close,
					      .bound = on_bound,
					      .orphan = on_orphan };
	struct transcript transcript = { &synth->catalog, strf(" ") };
	struct calls *calls = calls_new(&ops, &transcript);
	struct batch batch = synth_batch(synth);

	calls_feed(calls, &batch);
	calls_finish(calls, SYNTH_START + END);
	calls_free(calls);
	return transcript.text + strspn(transcript.text, " ");
}

static void count(struct synth *synth, struct stats *stats)
{
	struct calls *calls = calls_new(&stats_ops, stats);
	struct batch batch = synth_batch(synth);

	calls_feed(calls, &batch);
	calls_finish(calls, 0);
	calls_free(calls);
}

TEST(self_time_leaves_out_callees)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "main");
	synth_call(synth, 10, 30, "a");
	synth_call(synth, 40, 45, "b");
	synth_exit(synth, 100);
	EXPECT_STREQ("a:20/20 b:5/5 main:100/75", pair(synth));
}

TEST(a_function_contains_the_one_it_tail_calls)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "a");
	synth_tail(synth, 10, "b");
	synth_enter(synth, 11, "b");
	synth_tail(synth, 20, "c");
	synth_call(synth, 21, 50, "c");
	EXPECT_STREQ("c:29/29 b:39/10!tail a:50/11!tail", pair(synth));
}

TEST(a_tail_call_to_untraced_code_has_no_duration_and_blames_nobody)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "main");
	synth_enter(synth, 5, "a");
	synth_tail(synth, 10, "untraced");
	synth_call(synth, 50, 60, "next");
	synth_exit(synth, 63);
	EXPECT_STREQ("a:0/0!jumped next:10/10 main:63/8+45?", pair(synth));
}

TEST(a_callback_does_not_show_that_a_tail_call_has_ended)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "main");
	synth_enter(synth, 5, "sort");
	synth_tail(synth, 10, NULL);
	synth_enter(synth, 20, "compare")->stack -= 1000;
	synth_exit(synth, 30)->stack -= 1000;
	synth_exit(synth, 60);
	EXPECT_STREQ("sort:0/0!jumped compare:10/10 main:60/5+45?",
		     pair(synth));
}

TEST(a_followed_tail_call_contains_its_callbacks)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "sort");
	synth_follow(synth, 10);
	synth_call(synth, 20, 30, "compare");
	synth_exit(synth, 60);
	synth_enter(synth, 70, "let_go");
	synth_follow(synth, 80);
	synth_unwind(synth, 1);
	synth_enter(synth, 90, "stuck");
	synth_follow(synth, 95);
	EXPECT_STREQ("compare:10/10 sort:60/50!tail let_go:0/0!jumped "
		     "stuck:5/5!unfinished",
		     pair(synth));
}

TEST(a_counted_call_leaves_its_time_to_its_caller_and_gets_a_bound)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "main");
	synth_enter(synth, 0, "tiny")->flags = EVENT_UNTIMED;
	synth_call(synth, 10, 30, "timed");
	synth_exit(synth, 30)->flags = EVENT_UNTIMED;
	synth_enter(synth, 90, "switched");
	synth_exit(synth, 90)->flags = EVENT_UNTIMED;
	synth_exit(synth, 100);
	EXPECT_STREQ("timed:20/20 tiny:0/0!counted tiny<=90 "
		     "switched:0/0!counted switched<=10 main:100/80",
		     pair(synth));
}

TEST(a_function_that_is_off_is_counted_and_never_paired)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "main");
	synth_enter(synth, 5, "hot");
	synth_event(synth, 10, EVENT_FUNCTION_OFF, "hot")->flags =
		EVENT_ALL_PROCESSES;
	synth_gap(synth, 10, 40, GAP_SHED, 8);
	synth_call(synth, 20, 30, "hot");
	synth_event(synth, 40, EVENT_FUNCTION_ON, "hot");
	synth_exit(synth, 50);
	synth_call(synth, 60, 70, "hot");
	synth_exit(synth, 100);
	EXPECT_STREQ("hot:0/0!unfinished-off hot:0/0!entry-off hot!orphan "
		     "hot:10/10 main:100/90",
		     pair(synth));
}

TEST(unwound_calls_end_when_they_last_ran)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "catch");
	synth_enter(synth, 10, "middle");
	synth_enter(synth, 20, "throw");
	synth_unwind(synth, 2);
	synth_exit(synth, 100);
	EXPECT_STREQ("catch:100/90 throw:0/0!unwound middle:10/10!unwound",
		     pair(synth));
}

TEST(an_exit_without_an_entry_is_no_call)
{
	struct synth *synth = synth_new();

	synth_event(synth, 5, EVENT_EXIT, "earlier");
	synth_call(synth, 10, 20, "work");
	EXPECT_STREQ("earlier!orphan work:10/10", pair(synth));
}

TEST(unfinished_calls_count_up_to_their_last_event)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "main");
	synth_enter(synth, 10, "hang");
	EXPECT_STREQ("hang:0/0!unfinished main:10/10!unfinished", pair(synth));
}

TEST(a_loss_spoils_the_calls_of_every_thread)
{
	struct synth *synth = synth_new();

	synth_call(synth, 0, 9, "before");
	synth_call(synth, 9, 30, "across");
	synth_gap(synth, 10, 20, GAP_LOST, 2);
	synth_thread(synth, 2, NULL);
	synth_call(synth, 12, 14, "within");
	synth_call(synth, 21, 25, "after");
	EXPECT_STREQ("before:9/9 within:0/0!loss after:4/4 across:0/0!loss",
		     pair(synth));
}

TEST(a_loss_spares_other_processes_and_lateness_spares_all)
{
	struct synth *synth = synth_new();

	synth_gap(synth, 10, 20, GAP_LOST, 2);
	synth->process = catalog_add_process(&synth->catalog, 200, "other");
	synth_gap(synth, 10, 20, GAP_LATE, 0);
	synth_call(synth, 0, 30, "work");
	EXPECT_STREQ("work:30/30", pair(synth));
}

TEST(a_fiber_returns_on_another_thread)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "fiber");
	synth_enter(synth, 10, "yield");
	synth_exit(synth, 50)->tid = 2;
	synth_exit(synth, 70)->tid = 2;
	EXPECT_STREQ("yield:40/0 fiber:70/30", pair(synth));
}

#define NR_FIBERS    100000
#define FIBER_ROUNDS 3

static void add_fiber_event(struct synth *synth, u64 *time,
			    enum event_kind kind, const char *name, u64 pointer)
{
	synth_event(synth, ++*time, kind, name)->stack =
		xtrace_record_stack(pointer);
}

/* In turn, each fiber ends the job that it yielded in, and yields in the next. */
static void check_fibers(struct __test_metadata *_metadata, s64 stride,
			 const char *scheduler)
{
	const u64 main_stack = UINT64_C(0x7ffc12345678);
	struct synth *synth = synth_new();
	u64 time = 0, total_ns = 0;
	struct stats stats = {};
	struct calls *calls = calls_new(&stats_ops, &stats);
	struct function_stats *job;
	struct batch batch;

	for (int round = 0; round <= FIBER_ROUNDS; round++) {
		for (s64 i = 0; i < NR_FIBERS; i++) {
			u64 stack = UINT64_C(0x7e8000000f88) + i * stride;

			if (scheduler)
				add_fiber_event(synth, &time, EVENT_ENTER,
						scheduler, main_stack);
			if (round) {
				add_fiber_event(synth, &time, EVENT_EXIT,
						"yield", stack - 48);
				add_fiber_event(synth, &time, EVENT_EXIT, "job",
						stack);
				total_ns += time;
			}
			if (round < FIBER_ROUNDS) {
				add_fiber_event(synth, &time, EVENT_ENTER,
						"job", stack);
				total_ns -= time;
				add_fiber_event(synth, &time, EVENT_ENTER,
						"yield", stack - 48);
			}
			if (scheduler)
				add_fiber_event(synth, &time, EVENT_EXIT,
						scheduler, main_stack);
		}
	}
	batch = (struct batch){ synth->events.items, synth->events.count,
				NULL };
	calls_feed(calls, &batch);
	calls_finish(calls, 0);
	job = stats_function(&stats, synth_function(synth, "job"));
	EXPECT_EQ(FIBER_ROUNDS * NR_FIBERS, job->calls);
	EXPECT_EQ(FIBER_ROUNDS * NR_FIBERS, job->durations.count);
	EXPECT_EQ(total_ns, job->durations.sum);
	EXPECT_EQ(total_ns, job->total_ns);
	EXPECT_EQ(0, stats.orphans);
	calls_free(calls);
	stats_release(&stats);
	synth_free(synth);
}

TEST(a_hundred_thousand_fibers_are_exact)
{
	check_fibers(_metadata, 1 << 20, "resume");
	check_fibers(_metadata, -(68 << 10), NULL);
	if (!test_runs_at_full_speed())
		return;
	check_fibers(_metadata, 16 << 10, NULL);
	check_fibers(_metadata, -(8 << 20), "resume");
}

TEST(a_handler_on_another_stack_nests_in_what_it_interrupts)
{
	const u32 alternate_stack = 0x70000000;
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "work");
	synth_enter(synth, 10, "handler")->stack = alternate_stack;
	synth_exit(synth, 15)->stack = alternate_stack;
	synth_exit(synth, 30);
	EXPECT_STREQ("handler:5/5 work:30/25", pair(synth));
}

TEST(a_call_that_loses_its_sleds_is_not_unwound)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "main");
	synth_enter(synth, 10, "dropped");
	synth_event(synth, 20, EVENT_FUNCTION_OFF, "dropped");
	synth_unwind(synth, 1);
	synth_call(synth, 30, 40, "next");
	synth_exit(synth, 50);
	EXPECT_STREQ("dropped:0/0!unfinished-off next:10/10 main:50/40",
		     pair(synth));
}

TEST(a_thread_that_ends_unwinds_its_calls)
{
	struct synth *synth = synth_new();

	synth_enter(synth, 0, "worker");
	synth_call(synth, 5, 10, "work");
	synth_event(synth, 20, EVENT_THREAD_END, NULL);
	EXPECT_STREQ("work:5/5 worker:10/5!unwound", pair(synth));
}

TEST(an_entry_pad_gives_only_a_count)
{
	struct synth *synth = synth_new();

	synth_event(synth, 5, EVENT_ENTER, "padded")->flags = EVENT_ENTRY_ONLY;
	EXPECT_STREQ("padded:0/0!entry", pair(synth));
}

TEST(recursion_counts_each_interval_once)
{
	const u64 depth = 10000;
	struct synth *synth = synth_new();
	struct stats stats = {};

	for (u64 i = 0; i < depth; i++)
		synth_enter(synth, i, "recurse");
	for (u64 i = 0; i < depth; i++)
		synth_exit(synth, depth + i);
	count(synth, &stats);
	EXPECT_EQ(depth, stats_function(&stats, 0)->durations.count);
	EXPECT_EQ(2 * depth - 1, stats_function(&stats, 0)->total_ns);
	EXPECT_EQ(2 * depth - 1, stats_function(&stats, 0)->self_ns);
}

TEST(calls_past_the_depth_limit_are_still_counted)
{
	const u32 depth = CALLS_MAX_OPEN + 10;
	struct synth *synth = synth_new();
	struct stats stats = {};

	for (u32 i = 0; i < depth; i++)
		synth_enter(synth, i, "recurse");
	for (u32 i = 0; i < depth; i++)
		synth_exit(synth, depth + i);
	count(synth, &stats);
	EXPECT_EQ(depth, stats_function(&stats, 0)->calls);
	EXPECT_EQ(CALLS_MAX_OPEN, stats_function(&stats, 0)->durations.count);
}

TEST(more_threads_than_the_limit_are_counted)
{
	const u32 nr_threads = 2 * CALLS_MAX_THREADS;
	struct synth *synth = synth_new();
	struct stats stats = {};

	for (u64 i = 0; i < nr_threads; i++) {
		synth_enter(synth, 2 * i, "request")->tid = 1 + i;
		synth_exit(synth, 2 * i + 1)->tid = 1 + i;
	}
	count(synth, &stats);
	EXPECT_EQ(2 * nr_threads, stats.events);
	EXPECT_EQ(nr_threads, stats_function(&stats, 0)->durations.count);
}

TEST(percentiles_are_within_one_percent)
{
	static const double quantiles[] = { 0.5, 0.9, 0.99, 0.999 };
	const u64 step = 977, nr_values = 100000;
	struct histogram histogram = {};

	for (u64 i = 1; i <= nr_values; i++)
		histogram_add(&histogram, i * step);
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++) {
		u64 exact = (u64)(quantiles[i] * (double)nr_values) * step;
		u64 found = histogram_quantile(&histogram, quantiles[i]);

		EXPECT_LE(max(exact, found) - min(exact, found), exact / 125);
	}
	EXPECT_EQ(step, histogram_quantile(&histogram, 0));
	EXPECT_EQ(nr_values * step, histogram_quantile(&histogram, 1));
}

TEST_HARNESS_MAIN
