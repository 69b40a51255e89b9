// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sharing a target with gdb and strace. The ptrace backend cannot attach while
 * one of them holds it; all else goes for both backends.
 */
#include "selftests/behaviour/gdb.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

static struct process *strace_attach(pid_t pid)
{
	struct process *strace = process_start(
		ARGV("strace", "-e", "trace=write", "-p", strf("%d", pid)));

	process_await_stderr(strace, "strace: Process");
	return strace;
}

static size_t returned_calls(const char *function)
{
	return count_calls(trace_load("xtrace.data"), function, CALL_RETURNED);
}

TEST(strace_comes_first)
{
	struct process *target = served_start("workers");
	struct process *strace = strace_attach(target->pid);

	if (test_backend_is("ptrace")) {
		expect_refusal(attach_spawn(target->pid),
			       strf("strace (pid %d) holds it", strace->pid));
		EXPECT_TRUE(is_untouched(target->pid));
	} else {
		expect_traceable(target, "kmod");
	}
	ask(target, "calls", 77);
	process_await_stderr(strace, "write(1, \"77\\n\", 3)");
	EXPECT_EQ(0, process_wait(target));
}

TEST_BOTH_PROTOCOLS(strace_comes_second_and_stays)
{
	struct process *target = served_start("workers");
	struct process *tracer = attach_start(target->pid);
	struct process *strace = strace_attach(target->pid);

	ask(target, "calls", 77);
	process_await_stderr(strace, "write(1, \"77\\n\", 3)");
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(77, returned_calls("work"));
	ask(target, "calls", 78);
	process_await_stderr(strace, "write(1, \"78\\n\", 3)");

	process_stop(strace, SIGTERM);
	EXPECT_EQ(0, xtracectl("detach", strf("%d", target->pid))->status);
	EXPECT_TRUE(is_restored(target->pid));
	EXPECT_EQ(0, process_wait(target));
}

TEST(an_opened_librarys_sleds_are_restored_under_strace)
{
	struct process *target =
		served_start("loader", target_path("libplugin.so"));
	struct process *tracer, *strace;

	ask(target, "load", 0);
	tracer = attach_start(target->pid, "--object", "*libplugin.so");
	strace = strace_attach(target->pid);
	ASSERT_EQ(0, attach_stop(tracer));
	/* The loader's hook is a detour, which takes a thread to close. */
	EXPECT_EQ(test_backend_is("ptrace") && XTRACE_HAS_DETOURS,
		  count_open_detours(target->pid));
	EXPECT_GE(8, changed_text_bytes(target->pid));
	EXPECT_EQ(10, ask(target, "call", 0));

	process_stop(strace, SIGTERM);
	EXPECT_EQ(0, xtracectl("detach", strf("%d", target->pid))->status);
	EXPECT_TRUE(is_restored(target->pid));
	EXPECT_EQ(0, process_wait(target));
}

TEST(a_linked_library_needs_no_pause)
{
	struct process *target =
		served_start("starter", "catch", strf("%d", SIGUSR1));
	struct process *tracer =
		attach_start(target->pid, "--object", "*libearly.so");

	EXPECT_NE(0, changed_text_bytes(target->pid));
	strace_attach(target->pid);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(0, process_wait(target));
}

TEST(a_breakpoint_set_before_patching)
{
	struct process *target = served_start("workers"), *gdb;
	struct process *tracer = attach_start(target->pid, "-f", "other_work");
	struct process *adder;

	gdb = gdb_attach(target->pid);
	gdb_ask(gdb, "break *work");
	adder = xtracectl("set", strf("%d", target->pid), "-f", "work", "-f",
			  "relay");
	EXPECT_EQ(0, adder->status);
	ask_later(target, "mixed", 5);
	EXPECT_CONTAINS(gdb_ask(gdb, "continue"), "Breakpoint 1, ");
	gdb_detach(gdb);
	EXPECT_EQ(5, answer(target));

	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(NULL, strstr(tracer->err, "overwritten"));
	EXPECT_CONTAINS(strf("%s%s", adder->err, tracer->err),
			"alone, such as in work");
	EXPECT_EQ(5,
		  count_entries(trace_load("xtrace.data"), "relay", ANY_PID));
	EXPECT_EQ(0, count_entries(trace_load("xtrace.data"), "work", ANY_PID));
	EXPECT_EQ(0, process_wait(target));
}

TEST(a_breakpoint_set_after_patching_and_single_steps)
{
	struct process *target = served_start("workers");
	struct process *tracer = attach_start(target->pid, "-f", "work");
	struct process *gdb = gdb_attach(target->pid);
	struct seen_trace *trace;

	gdb_ask(gdb, "break *work");
	ask_later(target, "calls", 10);
	EXPECT_CONTAINS(gdb_ask(gdb, "continue"), "Breakpoint 1, ");
	EXPECT_CONTAINS(gdb_ask(gdb, "continue\nprint " FIRST_ARGUMENT),
			"$1 = 3");
	/* This ends at the next call's breakpoint, or never. */
	EXPECT_CONTAINS(gdb_ask(gdb, "stepi 100000\nprint " FIRST_ARGUMENT),
			"$2 = 6");
	gdb_detach(gdb);
	EXPECT_EQ(10, answer(target));

	detach_cleanly(tracer, target->pid);
	/* A step aborts an rseq section, so those events count as lost. */
	trace = trace_load("xtrace.data");
	EXPECT_EQ(20, trace->events.count + trace->lost);
	EXPECT_GE(2, trace->lost);
	EXPECT_EQ(0, process_wait(target));
}

/* The debugger will put back the first byte of our jump, which must still work. */
TEST(a_breakpoint_that_outlasts_the_attachment)
{
	struct process *target = served_start("workers");
	struct process *tracer = attach_start(target->pid);
	struct process *gdb = gdb_attach(target->pid);

	gdb_ask(gdb, "break *work");
	ASSERT_EQ(0, attach_stop(tracer));
	EXPECT_CONTAINS(tracer->err, "has overwritten patched code");
	if (test_backend_is("ptrace"))
		EXPECT_CONTAINS(tracer->err, "keeps its idle rings");
	ask_later(target, "mixed", 5);
	EXPECT_CONTAINS(gdb_ask(gdb, "continue"), "Breakpoint 1, ");
	gdb_detach(gdb);
	EXPECT_EQ(5, answer(target));

	EXPECT_EQ(0, xtracectl("detach", strf("%d", target->pid))->status);
	EXPECT_TRUE(is_restored(target->pid));
	EXPECT_EQ(0, process_wait(target));
}

TEST_HARNESS_MAIN
