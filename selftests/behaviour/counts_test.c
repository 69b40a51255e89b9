// SPDX-License-Identifier: GPL-2.0-only
/* Every call is counted once, for the thread and the process that made it. */
#include "selftests/lib/hazard.h"

#define MAX_TID (1 << XTRACE_TID_BITS)

/* A short thread says its id, and then calls work() 1 + id % 5 times. */
static void check_thread_ids(struct __test_metadata *_metadata,
			     const struct seen_trace *trace, size_t nr_threads)
{
	signed char *owed = calloc(MAX_TID, 1);
	size_t introduced = 0, debt = 0;

	vec_for_each(call, &trace->calls) {
		ASSERT_EQ(CALL_RETURNED, call->outcome);
		ASSERT_EQ(call->first_tid, call->last_tid);
		ASSERT_EQ(0, call->depth);
		if (!strcmp(call->function, "introduce")) {
			ASSERT_EQ(call->argument, call->first_tid);
			ASSERT_EQ(0, owed[call->first_tid]);
			owed[call->first_tid] = 1 + call->first_tid % 5;
			debt += owed[call->first_tid];
			introduced++;
		} else {
			ASSERT_LT(0, owed[call->first_tid]);
			owed[call->first_tid]--;
			debt--;
		}
	}
	EXPECT_EQ(nr_threads, introduced);
	EXPECT_EQ(0, debt);
	EXPECT_EQ(0, trace->orphans);
}

static void trace_short_threads(struct __test_metadata *_metadata,
				const char *name, unsigned int protocol,
				long nr_threads)
{
	struct process *target = served_start(name);
	struct process *tracer = attach_start(target->pid);

	if (test_runs_on_foreign_cpu())
		nr_threads /= 25;
	EXPECT_EQ(protocol, protocol_in_use(target->pid));
	ask(target, "come_and_go", nr_threads);
	detach_cleanly(tracer, target->pid);
	check_thread_ids(_metadata, trace_load_whole("xtrace.data"),
			 nr_threads);
	EXPECT_EQ(0, process_wait(target));
}

TEST(thousands_of_threads_keep_their_ids)
{
	trace_short_threads(_metadata, "workers", XTRACE_PROTOCOL_RSEQ, 2000);
}

TEST(threads_keep_their_ids_without_rseq)
{
	switch_rseq_off();
	trace_short_threads(_metadata, "workers", XTRACE_PROTOCOL_ATOMIC, 200);
}

TEST(threads_keep_their_ids_with_musl)
{
	trace_short_threads(_metadata, "workers-musl", XTRACE_PROTOCOL_ATOMIC,
			    200);
}

TEST(threads_keep_their_ids_with_static_musl)
{
	trace_short_threads(_metadata, "workers-musl-static",
			    XTRACE_PROTOCOL_ATOMIC, 200);
}

/* The rings hold all events, so that a starved reader cannot fail the test. */
TEST_BOTH_PROTOCOLS(counts_survive_signals_and_migration)
{
	struct process *target = served_start("workers");
	struct process *tracer =
		attach_start(target->pid, "--buffer-size", "8M");
	long signals = ask(target, "storm", 20000);
	json_t *report;

	EXPECT_EQ(protocol, protocol_in_use(target->pid));
	detach_cleanly(tracer, target->pid);
	report = xtracectl_json("report", "--json");
	EXPECT_EQ(0, json_int_at(report, "lost"));
	EXPECT_EQ(2 * (8 * 20000L + signals), json_int_at(report, "events"));
	EXPECT_EQ(8 * 20000L, report_calls(report, "work"));
	EXPECT_EQ(signals, report_calls(report, "on_signal"));
	EXPECT_EQ(0, json_int_at(report_function(report, "work"), "unwound"));
	EXPECT_EQ(0, process_wait(target));
}

TEST(a_second_process_of_the_binary_is_untouched)
{
	struct process *target = served_start("workers");
	struct process *bystander = served_start("workers");
	size_t mappings = count_mappings(bystander->pid, "");
	size_t size, size_after;
	char *file = file_read(target_path("workers"), &size);
	struct process *tracer = attach_start(target->pid);
	struct seen_trace *trace;

	EXPECT_NE(0, changed_text_bytes(target->pid));
	EXPECT_EQ(0, changed_text_bytes(bystander->pid));
	EXPECT_EQ(mappings, count_mappings(bystander->pid, ""));
	EXPECT_EQ(0,
		  memcmp(file, file_read(target_path("workers"), &size_after),
			 size));
	EXPECT_EQ(size, size_after);

	ask(bystander, "calls", 1000);
	ask(target, "calls", 7);
	detach_cleanly(tracer, target->pid);
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(7, count_entries(trace, "work", target->pid));
	EXPECT_EQ(14, trace->events.count);
}

TEST(several_processes_make_one_trace)
{
	struct process *first = served_start("workers");
	struct process *second = served_start("workers");
	struct process *third = served_start("workers-musl");
	struct process *tracer = attach_start(
		first->pid, strf("%d", second->pid), strf("%d", third->pid));
	struct seen_trace *trace;

	ask(first, "calls", 100);
	ask(second, "calls", 20);
	/* The attachment outlives one of its targets. */
	EXPECT_EQ(0, process_wait(second));
	ask(third, "calls", 3);
	ask(first, "calls", 100);
	detach_cleanly(tracer, first->pid);
	EXPECT_EQ(0, changed_text_bytes(third->pid));

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(200, count_entries(trace, "work", first->pid));
	EXPECT_EQ(20, count_entries(trace, "work", second->pid));
	EXPECT_EQ(3, count_entries(trace, "work", third->pid));
	EXPECT_EQ(223, count_calls(trace, NULL, CALL_RETURNED));
}

TEST_HARNESS_MAIN
