// SPDX-License-Identifier: GPL-2.0-only
/* What --uprobes refuses, and what it keeps up with. */
#include "selftests/lib/hazard.h"
#include "selftests/tools/views.h"

#define probe_error(status, target, ...)                       \
	error_of(status, "attach", "--uprobes", ##__VA_ARGS__, \
		 strf("%d", (target)->pid))

static long long count_live(const struct process *target)
{
	json_t *status =
		xtracectl_json("status", "--json", strf("%d", target->pid));

	return json_int_at(
		json_array_get(json_object_get(status, "attachments"), 0),
		"functions");
}

TEST(a_program_without_sleds_is_pointed_to_uprobes)
{
	EXPECT_CONTAINS(error_of(1, "run", "--", "true"),
			"--uprobes -f FUNCTION");
}

TEST(bad_requests_leave_the_target_alone)
{
	struct process *target = served_start("probed");

	EXPECT_CONTAINS(probe_error(2, target), "choose functions with -f");
	EXPECT_CONTAINS(probe_error(2, target, "-f", "mix", "--max-overhead",
				    "2%"),
			"--max-overhead");
	EXPECT_CONTAINS(probe_error(2, target, "-f", "mix", "--background"),
			"in the foreground");
	EXPECT_CONTAINS(error_of(2, "attach", "--entry-only", "1"),
			"go with --uprobes");
	EXPECT_CONTAINS(
		probe_error(1, target, "-f", "bare_cuont"),
		"no function matches 'bare_cuont'; nearest: bare_count");
	EXPECT_CONTAINS(probe_error(1, target, "-f", "bare_locked"),
			"none of the chosen functions");
	EXPECT_EQ(0, changed_text_bytes(target->pid));
}

/* Nothing in a file shows that a function looks at its return address. */
TEST(by_default_no_return_address_is_replaced)
{
	struct process *target = served_start("probed"), *tracer;
	long caller = ask(target, "bare_caller", 0);

	tracer = attach_start(target->pid, "--uprobes", "-f", "bare_caller");
	EXPECT_EQ(caller, ask(target, "bare_caller", 0));
	detach_cleanly(tracer, target->pid);
	EXPECT_CONTAINS(tracer->err, "--returns times them too");
	EXPECT_EQ(1, count_calls(trace_load_whole("xtrace.data"), "bare_caller",
				 CALL_ENTRY_ONLY));
}

TEST(go_gets_no_return_probes)
{
	const char *gopher = target_path("gopher");
	struct process *run;

	EXPECT_CONTAINS(error_of(1, "run", "--uprobes", "--force-returns", "-f",
				 "main.tally", "--", gopher),
			"is written in Go; --entry-only");

	run = xtracectl("run", "--uprobes", "--entry-only", "-f", "main.tally",
			"--", gopher);
	EXPECT_EQ(0, run->status);
	EXPECT_CONTAINS(run->err, "\n5000\n");
	EXPECT_EQ(5000, count_calls(trace_load_whole("xtrace.data"),
				    "main.tally", CALL_ENTRY_ONLY));
}

TEST(exceptions_and_fibers_get_them_only_by_force)
{
	struct process *thrower = served_start("unwind"), *tracer;

	EXPECT_CONTAINS(probe_error(1, served_start("fibers"), "--returns",
				    "-f", "fflush"),
			"switches stacks; --entry-only");
	EXPECT_CONTAINS(probe_error(1, thrower, "--returns", "-f", "fflush"),
			"can throw exceptions; --entry-only");

	tracer = attach_start(thrower->pid, "--uprobes", "--force-returns",
			      "-f", "exit");
	EXPECT_EQ(0, process_wait(thrower));
	EXPECT_EQ(0, process_wait(tracer));
	EXPECT_EQ(1, count_calls(trace_load_whole("xtrace.data"), "exit",
				 CALL_UNFINISHED));
}

/* _start has argc where a return address would be, and setjmp() keeps its own. */
TEST(every_function_of_a_program_and_its_libraries_can_be_probed)
{
	struct process *run = xtracectl_start("run", "--uprobes", "--returns",
					      "-f", "*", "--",
					      target_path("probed"));
	struct seen_trace *trace;

	served_await(run);
	EXPECT_EQ(35, ask(run, "mix", 10));
	EXPECT_EQ(1, ask(run, "bare_catcher", 1));
	EXPECT_EQ(30, ask(run, "in_threads", 10));
	EXPECT_EQ(4, ask(run, "cube_roots", 2));
	EXPECT_EQ(0, process_wait(run));

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(1, count_calls(trace, "_start", CALL_ENTRY_ONLY));
	EXPECT_EQ(3, count_calls(trace, "pthread_create", CALL_RETURNED));
	EXPECT_EQ(30, count_calls(trace, "bare_count", CALL_RETURNED));
}

TEST(new_libraries_and_set_change_the_probes)
{
	struct process *target = served_start("probed");
	struct process *tracer = attach_start(target->pid, "--uprobes",
					      "--returns", "-f", "bare_count",
					      "-f", "cbrt");
	const char *pid = strf("%d", target->pid);
	json_t *report;

	ask(target, "cube_roots", 0);
	WAIT_UNTIL(count_live(target) == 2);
	ask(target, "cube_roots", 7);
	ask(target, "in_threads", 1);
	output_of("set", pid, "-x", "bare_count", "-f", "bare_descend");
	ask(target, "in_threads", 1);
	ask(target, "bare_descend", 4);
	detach_cleanly(tracer, target->pid);

	report = xtracectl_json("report", "--json");
	EXPECT_EQ(7, json_int_at(report_function(report, "cbrt"), "complete"));
	EXPECT_EQ(3, report_calls(report, "bare_count"));
	EXPECT_EQ(4, json_int_at(report_function(report, "bare_descend"),
				 "complete"));
	EXPECT_CONTAINS(output_of("report"), "libm.so.6 was not traced yet");
}

TEST(a_killed_tracer_leaves_no_probe)
{
	struct process *target = served_start("probed"),
		       *other = served_start("probed");
	struct process *tracer = attach_start(target->pid, "--uprobes",
					      "--returns", "-f", "bare_*", "-f",
					      "mix", "-f", "shop:sale");

	EXPECT_NE(0, changed_text_bytes(target->pid));
	EXPECT_EQ(0, changed_text_bytes(other->pid));
	process_stop(tracer, SIGKILL);
	WAIT_UNTIL(!changed_text_bytes(target->pid));
	EXPECT_EQ(0, ask(target, "semaphore", 0));
	EXPECT_EQ(35, ask(target, "mix", 10));
}

TEST_HARNESS_MAIN
