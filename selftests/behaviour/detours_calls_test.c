// SPDX-License-Identifier: GPL-2.0-only
/* Detours on every kind of call. The targets check their own results. */
#include "selftests/behaviour/ticker.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

#define TIMES	    50L
#define PROBE_CALLS 128L
#define FULL_ROUNDS 8L
/* Five probes and seven conventions make two events a call. */
#define NR_EVENTS (2 * (5 * PROBE_CALLS + 7 * TIMES))

#define PROBES                                                        \
	"-f", "probe_*", "-f", "return_*", "-f", "add_varargs", "-f", \
		"read_static_chain"

/* One process for each write protocol. */
struct pair {
	struct process *rseq;
	struct process *atomic;
};

static struct pair start_pair(void)
{
	struct pair pair = { .rseq = served_start("plain/registers") };

	switch_rseq_off();
	pair.atomic = served_start("plain/registers");
	return pair;
}

#define attach_to_pair(pair, ...)                                    \
	attach_start((pair).rseq->pid, id_of((pair).atomic), PROBES, \
		     ##__VA_ARGS__)

static void exercise(struct pair pair)
{
	ask(pair.rseq, "probes", 0);
	ask(pair.rseq, "conventions", TIMES);
	ask(pair.atomic, "probes", 0);
	ask(pair.atomic, "conventions", TIMES);
}

TEST(registers_and_flags_are_kept)
{
	struct pair pair = start_pair();
	struct process *tracer = attach_to_pair(pair, "--args");
	struct seen_trace *trace;

	exercise(pair);
	EXPECT_EQ(0,
		  xtracectl("set", id_of(pair.rseq), "--args", "off")->status);
	EXPECT_EQ(
		0,
		xtracectl("set", id_of(pair.atomic), "--args", "off")->status);
	exercise(pair);
	detach_cleanly(tracer, pair.rseq->pid);
	EXPECT_EQ(XTRACE_PROTOCOL_RSEQ, protocol_in_use(pair.rseq->pid));
	EXPECT_EQ(XTRACE_PROTOCOL_ATOMIC, protocol_in_use(pair.atomic->pid));

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(4 * NR_EVENTS, trace->events.count);
	EXPECT_EQ(4 * PROBE_CALLS,
		  count_calls(trace, "probe_return", CALL_RETURNED));
	EXPECT_EQ(4 * PROBE_CALLS,
		  count_calls(trace, "probe_tail", CALL_TAIL_UNTRACED));
	EXPECT_EQ(4 * PROBE_CALLS,
		  count_calls(trace, "probe_indirect", CALL_TAIL_UNTRACED));
	EXPECT_EQ(2 * PROBE_CALLS,
		  count_calls(trace, "probe_conditional", CALL_TAIL_UNTRACED));
	EXPECT_EQ(2 * PROBE_CALLS,
		  count_calls(trace, "probe_conditional", CALL_RETURNED));
}

static void check_full_ring(struct __test_metadata *_metadata, struct pair pair,
			    struct process *tracer)
{
	struct seen_trace *trace;

	process_freeze(tracer);
	for (int i = 0; i < FULL_ROUNDS; i++)
		exercise(pair);
	kill(tracer->pid, SIGCONT);
	detach_cleanly(tracer, pair.atomic->pid);

	trace = trace_load("xtrace.data");
	EXPECT_LT(FULL_ROUNDS * NR_EVENTS, trace->lost);
	EXPECT_EQ(2 * FULL_ROUNDS * NR_EVENTS,
		  trace->events.count + trace->lost);
	EXPECT_EQ(0, trace->gaps[GAP_DAMAGE]);
}

TEST(they_are_kept_with_the_ring_full)
{
	struct pair pair = start_pair();

	check_full_ring(_metadata, pair,
			attach_to_pair(pair, "--buffer-size", "16K"));
	check_full_ring(_metadata, pair,
			attach_to_pair(pair, "--buffer-size", "16K", "--args"));
}

TEST(jumps_tables_and_faults)
{
	struct process *target = served_start("plain/oddities");
	struct process *tracer = attach_start(target->pid);
	struct seen_trace *trace;

	ask(target, "tail_calls", TIMES);
	ask(target, "leaves", TIMES);
	EXPECT_EQ(1, ask(target, "read_tables", 0));
	EXPECT_EQ(2 * TIMES, ask(target, "faults", TIMES));
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(1, ask(target, "read_tables", 0));

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(TIMES / 2, count_calls(trace, "if_odd", CALL_TAIL));
	EXPECT_EQ(TIMES / 2, count_calls(trace, "if_odd", CALL_RETURNED));
	EXPECT_EQ(TIMES / 2, count_calls(trace, "callee", CALL_RETURNED));
	EXPECT_EQ(TIMES, count_calls(trace, "through_pointer", CALL_TAIL));
	EXPECT_EQ(TIMES, count_calls(trace, "weigh", CALL_RETURNED));
	EXPECT_EQ(TIMES, count_entries(trace, "interpret", ANY_PID));
	EXPECT_EQ(TIMES, count_calls(trace, "interpret", CALL_RETURNED));
#ifdef __x86_64__
	EXPECT_EQ(TIMES, count_calls(trace, "in_red_zone", CALL_RETURNED));
#endif
	EXPECT_EQ(TIMES / 2, count_calls(trace, "load", CALL_RETURNED));
	EXPECT_EQ(TIMES / 2, count_calls(trace, "load_and_add", CALL_RETURNED));
	EXPECT_EQ(0, count_entries(trace, "look_up", ANY_PID));
	EXPECT_EQ(0, trace->orphans);
}

TEST(code_that_checks_itself_is_left_alone)
{
	struct process *checker = served_start("plain/checker");
	struct process *loader = served_start(
		"plain/loader", target_path("plain/libchecker.so"));
	struct process *tracer;
	long sum = ask(checker, "checksum", 0);

	expect_refusal(attach_spawn(checker->pid), "its own code");
	EXPECT_EQ(sum, ask(checker, "checksum", 0));

	ask(loader, "load", 0);
	tracer = attach_start(loader->pid);
	EXPECT_EQ(10, ask(loader, "call", 0));
	detach_cleanly(tracer, loader->pid);
	EXPECT_EQ(10, ask(loader, "call", 0));
	EXPECT_CONTAINS(tracer->err, "libchecker.so is not traced: its file ");
	EXPECT_EQ(0, count_entries(trace_load_whole("xtrace.data"),
				   "guarded_work", ANY_PID));
}

TEST(frames_that_are_left_without_returning)
{
	struct process *target = served_start("plain/unwind");
	struct process *tracer = attach_start(target->pid, "-x", "*(*");
	const long threads = test_runs_at_full_speed() ? TIMES : 5;
	struct seen_trace *trace;

	/* The answers count destructors, where a request runs any. */
	EXPECT_EQ(TIMES, ask(target, "throws", TIMES));
	EXPECT_EQ(TIMES, ask(target, "rethrows", TIMES));
	EXPECT_EQ(TIMES, ask(target, "jumps", TIMES));
	EXPECT_EQ(threads, ask(target, "exits", threads));
	EXPECT_EQ(threads, ask(target, "cancels", threads));
	EXPECT_EQ(10000, ask(target, "recurse", 10000));
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(2 * TIMES,
		  count_calls_at(trace, "catcher", CALL_RETURNED, 0));
	EXPECT_EQ(TIMES, count_calls_at(trace, "jumper", CALL_RETURNED, 0));
	EXPECT_EQ(3 * TIMES,
		  count_calls_at(trace, "afterwards", CALL_RETURNED, 1));
	EXPECT_EQ(TIMES, count_calls_at(trace, "rethrower", CALL_UNWOUND, 1));
	EXPECT_EQ(TIMES + 2 * threads,
		  count_calls_at(trace, "inner", CALL_UNWOUND, 2));
	EXPECT_EQ(TIMES, count_calls_at(trace, "inner", CALL_UNWOUND, 3));
	EXPECT_EQ(TIMES, count_calls_at(trace, "inner", CALL_UNWOUND, 4));
	EXPECT_EQ(10000, count_calls(trace, "recurse", CALL_RETURNED));
	EXPECT_EQ(1, count_calls_at(trace, "recurse", CALL_RETURNED, 9999));
	EXPECT_EQ(15 * TIMES + 6 * threads + 10000, trace->calls.count);
	EXPECT_EQ(0, trace->orphans);
}

TEST(fibers_that_move_between_threads)
{
	struct process *target = served_start("plain/fibers");
	struct process *tracer = attach_start(target->pid, "--args", "-f",
					      "task", "-f", "yield");
	size_t nr_fibers = ask(target, "migrate", 10);
	struct seen_trace *trace;

	detach_cleanly(tracer, target->pid);
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(2 * nr_fibers, count_calls(trace, NULL, CALL_RETURNED));
	EXPECT_EQ(0, trace->orphans);
	vec_for_each(call, &trace->calls) {
		ASSERT_EQ(call->argument, call->result);
		ASSERT_EQ(target->pid, call->first_tid);
		ASSERT_NE(target->pid, call->last_tid);
	}
}

TEST_BOTH_PROTOCOLS(a_timer_ticks_through_attach_and_detach)
{
	struct process *target = ticker_start("plain/ticker", true);

	for (int i = test_runs_at_full_speed() ? 3 : 1; i; i--) {
		struct process *tracer;
		long first, end;

		ticker_compute(target);
		tracer = attach_start(target->pid, "--args", "--buffer-size",
				      "4M");
		first = ticker_rest(target, 0);
		ticker_compute(target);
		end = ticker_rest(target, 5);
		ticker_compute(target);
		detach_cleanly(tracer, target->pid);
		ticker_rest(target, 1);
		EXPECT_EQ(end - first, ticks_in_trace(first, end));
	}
	EXPECT_EQ(protocol, protocol_in_use(target->pid));
	ticker_finish(target);
}

/* A short thread says its id, and then calls work() 1 + id % 5 times. */
TEST(threads_keep_their_ids_however_the_program_is_linked)
{
	struct process *targets[] = {
		served_start("plain/workers"),
		served_start("plain/workers-cet"),
		served_start("plain/workers-musl"),
		served_start("plain/workers-static"),
		served_start("plain/workers-static-pie"),
	};
	struct process *tracer = attach_start(
		targets[0]->pid, id_of(targets[1]), id_of(targets[2]),
		id_of(targets[3]), id_of(targets[4]), "--args", "--buffer-size",
		"1M", "-f", "introduce", "-f", "work");
	const size_t nr_threads = test_runs_at_full_speed() ? 400 : 16;
	long balance = 0, weighted = 0;
	struct seen_trace *trace;

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		ask(targets[i], "come_and_go", nr_threads);
	ASSERT_EQ(0, attach_stop(tracer));

	trace = trace_load_whole("xtrace.data");
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		EXPECT_EQ(nr_threads,
			  count_entries(trace, "introduce", targets[i]->pid));
		EXPECT_EQ(0, changed_text_bytes(targets[i]->pid));
		EXPECT_EQ(0, process_wait(targets[i]));
	}
	vec_for_each(call, &trace->calls) {
		bool is_first = !strcmp(call->function, "introduce");
		long owed = is_first ? 1 + call->first_tid % 5L : -1;

		ASSERT_EQ(CALL_RETURNED, call->outcome);
		ASSERT_TRUE(!is_first || call->argument == call->first_tid);
		balance += owed;
		weighted += owed * call->first_tid;
	}
	EXPECT_EQ(0, balance);
	EXPECT_EQ(0, weighted);
}

TEST(counts_survive_signals_and_migration)
{
	struct process *target = served_start("plain/workers");
	struct process *tracer =
		attach_start(target->pid, "--buffer-size", "8M");
	const long count = test_runs_at_full_speed() ? 20000 : 2000;
	long signals = ask(target, "storm", count);
	struct seen_trace *trace;

	detach_cleanly(tracer, target->pid);
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(8 * count, count_calls(trace, "work", CALL_RETURNED));
	EXPECT_EQ(signals, count_calls(trace, "on_signal", CALL_RETURNED));
	EXPECT_EQ(0, count_calls(trace, NULL, CALL_UNWOUND));
	EXPECT_EQ(0, trace->orphans);
}

TEST_HARNESS_MAIN
