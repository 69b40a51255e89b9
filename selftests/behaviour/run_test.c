// SPDX-License-Identifier: GPL-2.0-only
/* "xtracectl run": a program is recorded from its start, and cannot tell. */
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

#define CAUGHT 42

#define run_start(...) \
	xtracectl_start("run", "--backend", test_backend(), "--", __VA_ARGS__)
#define run(...) process_finish(run_start(__VA_ARGS__))

static size_t returned_calls(const char *function)
{
	return count_calls(trace_load_whole("xtrace.data"), function,
			   CALL_RETURNED);
}

static void check_start(struct __test_metadata *_metadata, struct process *run)
{
	struct seen_trace *trace;

	if (run->status != 7)
		process_fail(run, "did not pass the status on");
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(1, count_calls(trace, "library_constructor", CALL_RETURNED));
	EXPECT_EQ(1, count_calls(trace, "program_constructor", CALL_RETURNED));
	EXPECT_EQ(1, count_calls(trace, "main", CALL_RETURNED));
	EXPECT_EQ(5, count_calls(trace, "work", CALL_RETURNED));
	EXPECT_EQ(0, trace->orphans);
}

TEST_BOTH_PROTOCOLS(libraries_are_live_before_their_constructors)
{
	check_start(_metadata, run(target_path("starter"), "exit", "7"));
}

TEST(a_static_program)
{
	check_start(_metadata, run(target_path("starter-static"), "exit", "7"));
}

#ifndef __arm__
TEST(a_static_pie_program)
{
	check_start(_metadata,
		    run(target_path("starter-static-pie"), "exit", "7"));
}
#endif

TEST(a_musl_program)
{
	check_start(_metadata, run(target_path("starter-musl"), "exit", "7"));
}

TEST(the_program_inherits_what_it_would_have)
{
	char *alone = run_command(target_path("starter"), "show", "0")->out;
	struct process *traced = run(target_path("starter"), "show", "0");

	EXPECT_EQ(0, traced->status);
	EXPECT_CONTAINS(alone, "descriptor 2\n");
	EXPECT_STREQ(alone, traced->out);
}

TEST(death_by_a_signal_shows_in_the_status)
{
	EXPECT_EQ(128 + SIGKILL,
		  run(target_path("starter"), "raise", strf("%d", SIGKILL))
			  ->status);
	EXPECT_EQ(5, returned_calls("work"));
}

TEST(signals_are_passed_on_and_their_handlers_recorded)
{
	static const int signals[] = { SIGINT, SIGTERM };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		struct process *tracer =
			served_await(run_start(target_path("starter"), "catch",
					       strf("%d", signals[i])));

		kill(tracer->pid, signals[i]);
		WAIT_UNTIL(!process_alive(tracer));
		EXPECT_EQ(CAUGHT, process_wait(tracer));
		EXPECT_EQ(6, returned_calls("work"));
	}
}

TEST(the_program_outlives_a_killed_tracer)
{
	struct process *tracer =
		served_await(run_start(target_path("workers")));
	pid_t pid = nth_child(tracer->pid, test_backend_is("ptrace"));

	ASSERT_TRUE(is_recording(pid, 0));
	kill(tracer->pid, SIGKILL);
	WAIT_UNTIL(is_restored(pid));
	/* The program has its pipes now. */
	close(tracer->pidfd);
	tracer->pidfd = -1;
	EXPECT_EQ(10, ask(tracer, "calls", 10));
}

TEST(the_program_outlives_the_duration)
{
	struct process *tracer = served_await(
		xtracectl_start("run", "--backend", test_backend(), "-d", "1ms",
				"--", target_path("workers")));
	pid_t pid = nth_child(tracer->pid, test_backend_is("ptrace"));

	WAIT_UNTIL(is_restored(pid));
	EXPECT_EQ(10, ask(tracer, "calls", 10));
	EXPECT_EQ(0, process_wait(tracer));
}

TEST(ctrl_z_works_after_the_recording_has_ended)
{
	struct process *tracer = served_await(
		xtracectl_start("run", "--backend", test_backend(), "-v", "-d",
				"1ms", "--", target_path("workers")));

	process_await_stderr(tracer, "detach took");
	kill(tracer->pid, SIGTSTP);
	WAIT_UNTIL(state_of(tracer->pid) == 'T');
	kill(tracer->pid, SIGCONT);
	EXPECT_EQ(0, process_wait(tracer));
}

TEST(what_cannot_be_run_is_refused_as_a_shell_would)
{
	struct process *missing = run("./missing"), *plain;

	EXPECT_EQ(127, missing->status);
	EXPECT_CONTAINS(missing->err, "no such program");
	file_write("plain", "", 0);
	plain = run("./plain");
	EXPECT_EQ(126, plain->status);
	EXPECT_CONTAINS(plain->err, "Permission denied");
}

TEST(a_program_with_nothing_to_trace_is_not_started)
{
	expect_refusal(xtracectl_start("run", "--backend", test_backend(), "-f",
				       "absent", "--object", "touch", "--",
				       "touch", "started"),
		       "no function matches");
	EXPECT_NE(0, access("started", F_OK));
}

TEST(a_missing_library_is_named)
{
	struct process *tracer;

	ASSERT_EQ(0, run_command("cp", target_path("starter"), ".")->status);
	tracer = run("./starter", "exit", "0");
	EXPECT_NE(0, tracer->status);
	EXPECT_CONTAINS(tracer->err, "libearly.so");
}

TEST_HARNESS_MAIN
