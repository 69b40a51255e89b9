// SPDX-License-Identifier: GPL-2.0-only
/* What --uprobes refuses, and what it keeps up with. */
#include "selftests/lib/hazard.h"
#include "selftests/tools/views.h"

#define probe_error(status, target, ...)                       \
	error_of(status, "attach", "--uprobes", ##__VA_ARGS__, \
		 strf("%d", (target)->pid))

TEST(bad_requests_leave_the_target_alone)
{
	struct process *target = served_start("probed");

	EXPECT_CONTAINS(probe_error(2, target), "choose functions with -f");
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

static void expect_own_caller(struct __test_metadata *_metadata,
			      const char *option, enum call_outcome outcome)
{
	struct process *target = served_start("probed"), *tracer;
	long caller = ask(target, "bare_caller", 0);

	tracer = attach_start(target->pid, "--uprobes", option, "-f",
			      "bare_caller");
	EXPECT_EQ(caller, ask(target, "bare_caller", 0));
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(outcome == CALL_ENTRY_ONLY,
		  !!strstr(tracer->err, "--returns times them too"));
	EXPECT_EQ(1, count_calls(trace_load_whole("xtrace.data"), "bare_caller",
				 outcome));
}

TEST(no_return_address_is_replaced)
{
	expect_own_caller(_metadata, "--args", CALL_ENTRY_ONLY);
	expect_own_caller(_metadata, "--returns", CALL_RETURNED);
}

TEST(a_function_with_uncertain_exits_is_only_counted)
{
	struct process *run = xtracectl("run", "--uprobes", "--returns", "-f",
					"main.tally", "--",
					target_path("gopher"));

	EXPECT_EQ(0, run->status);
	EXPECT_CONTAINS(run->err,
			"is counted but not timed, such as main.tally: ");
	EXPECT_CONTAINS(run->err, "\n5000\n");
	EXPECT_EQ(5000, count_calls(trace_load_whole("xtrace.data"),
				    "main.tally", CALL_ENTRY_ONLY));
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
	WAIT_UNTIL(attachment_number(target->pid, "functions") == 2);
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

/* On AArch64 a detour fits wherever a uprobe does. */
#ifdef __x86_64__
static bool has_bpf_programs(const struct process *tracer)
{
	return strstr(
		run_command("ls", "-l", strf("/proc/%d/fd", tracer->pid))->out,
		"bpf-prog");
}

TEST(a_named_function_that_takes_no_detour_is_timed_unasked)
{
	struct process *target = served_start("leaver");
	struct process *tracer = attach_start(target->pid, "--args", "-f",
					      "call_cramped", "-f", "cramp*");
	struct seen_trace *trace;

	EXPECT_EQ(2, ask(target, "call_cramped", 2));
	EXPECT_FALSE(has_bpf_programs(tracer));
	output_of("set", strf("%d", target->pid), "-f", "cramped");
	EXPECT_TRUE(has_bpf_programs(tracer));
	EXPECT_EQ(3, ask(target, "call_cramped", 3));
	detach_cleanly(tracer, target->pid);

	EXPECT_CONTAINS(
		tracer->err,
		"is timed with uprobes, at microseconds a call, such as cramped");
	trace = trace_load_whole("xtrace.data");
	ASSERT_EQ(5, trace->calls.count);
	for (int i = 1; i <= 3; i++) {
		EXPECT_STREQ("cramped", trace->calls.items[i].function);
		EXPECT_EQ(CALL_RETURNED, trace->calls.items[i].outcome);
		EXPECT_EQ(1, trace->calls.items[i].depth);
		EXPECT_EQ(i, trace->calls.items[i].result);
	}
}

TEST(a_trigger_names_a_function_too)
{
	struct process *target = served_start("leaver");
	struct process *tracer = attach_start(target->pid, "--flight",
					      "--trigger", "cramped>1h");

	EXPECT_EQ(4, ask(target, "call_cramped", 4));
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(4, count_calls(trace_load_whole("xtrace.data"), "cramped",
				 CALL_RETURNED));
	EXPECT_CONTAINS(output_of("report"), "  cramped  [uprobe]\n");
	EXPECT_CONTAINS(output_of("report"), "  call_cramped(long)\n");
}

TEST(the_budget_knows_what_a_uprobe_costs)
{
	struct process *target = served_start("leaver");
	struct process *tracer = attach_start(target->pid, "--max-overhead",
					      "50%", "-f", "call_cramped", "-f",
					      "cramped", "-f", "also_cramped");

	EXPECT_EQ(3, attachment_number(target->pid, "functions"));
	ask(target, "call_cramped", 1000000);
	process_await_stderr(tracer, "xtracectl: warning: the functions that");
	EXPECT_EQ(3, attachment_number(target->pid, "functions"));
	detach_cleanly(tracer, target->pid);
}

TEST(a_budget_goes_with_uprobes)
{
	struct process *target = served_start("leaver");
	struct process *tracer = attach_start(target->pid, "--uprobes",
					      "--max-overhead", "50%", "-f",
					      "cramp?d", "-f", "also_cramped");

	EXPECT_EQ(2, attachment_number(target->pid, "functions"));
	WAIT_UNTIL(ask(target, "call_cramped", 10000) &&
		   attachment_number(target->pid, "functions") == 1);
	detach_cleanly(tracer, target->pid);
	EXPECT_CONTAINS(strstr(output_of("report"), "Dropped"), "%  cramped\n");
}

#define run_without_bpf(...)                                                 \
	run_command("setpriv", "--bounding-set", "-sys_admin,-bpf,-perfmon", \
		    xtracectl_path(), "run", "-f", "cramped", ##__VA_ARGS__, \
		    "--", target_path("leaver"))

TEST(without_privilege_the_function_is_named)
{
	struct process *alone = run_without_bpf();
	struct process *mixed = run_without_bpf("-f", "call_cramped");

	EXPECT_EQ(1, alone->status);
	EXPECT_CONTAINS(alone->err,
			"cramped can take neither a sled nor a detour");
	EXPECT_CONTAINS(alone->err, "CAP_BPF and CAP_PERFMON");
	EXPECT_EQ(0, mixed->status);
	EXPECT_CONTAINS(mixed->err,
			"cramped can take neither a sled nor a detour");
	EXPECT_CONTAINS(mixed->err, "tracing 1 function ");
}
#endif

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
