// SPDX-License-Identifier: GPL-2.0-only
/* Commands and options on detours, where the backend makes no difference. */
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"
#include "selftests/tools/exports.h"

/* Such as "uprobe: there is no room". */
static const char *method_of(const char *target, const char *name)
{
	json_t *list = xtracectl_json("list", "--json", "-f", name, target);
	json_t *function =
		json_array_get(json_object_get(list, "functions"), 0);
	const char *method = json_string_at(function, "method");

	return json_object_get(function, "reason") ?
		       strf("%s: %s", method,
			    json_string_at(function, "reason")) :
		       method;
}

TEST(list_gives_each_method_and_reason)
{
	const char *path = target_path("plain/oddities");
	const char *pid = id_of(served_start("plain/oddities"));
	const char *text = output_of("list", pid);

	EXPECT_STREQ("sled", method_of(target_path("workers"), "work"));
	EXPECT_STREQ("detour", method_of(path, "if_odd"));
	EXPECT_STREQ("detour", method_of(pid, "free"));
	EXPECT_STREQ("none: it may hold data among its code",
		     method_of(path, "look_up"));
	EXPECT_CONTAINS(method_of(pid, "cramped"),
			"uprobe: there is no room for a jump");
	EXPECT_CONTAINS(text, "  detour           if_odd\n");
	EXPECT_CONTAINS(
		text,
		"  none             look_up  (no detour: it may hold data among its code)\n");
	EXPECT_EQ(NULL, strstr(text, " malloc\n"));
}

/* GCC puts main() first, and musl's start-up code takes its address and _fini's. */
TEST(a_musl_program_does_not_seem_to_measure_itself)
{
	static const char source[] =
		"int main(int argc) { return argc * 1000 + 7000; }";

	file_write("a.c", source, strlen(source));
	checked_output(run_command("gcc", "-O2", "-w", "-specs",
				   target_path("musl.specs"), "a.c"));
	EXPECT_STREQ("detour", method_of("./a.out", "main"));
}

TEST(go_is_left_alone)
{
	const char *gopher = target_path("gopher");

	EXPECT_CONTAINS(error_of(1, "list", gopher), "its file is Go");
	EXPECT_CONTAINS(error_of(1, "run", "--", gopher), "its file is Go");
}

TEST(a_static_program_runs_with_all_its_functions_traced)
{
	static const char *const names[] = { "plain/workers-static",
					     "plain/workers-static-pie",
					     "plain/workers-musl" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct process *run = served_await(xtracectl_start(
			"run", "-f", "*", "--", target_path(names[i])));
		struct seen_trace *trace;

		ask(run, "mixed", 10);
		ask(run, "come_and_go", 16);
		ASSERT_EQ(0, process_wait(run));
		trace = trace_load_whole("xtrace.data");
		EXPECT_EQ(1, count_calls(trace, "main", CALL_RETURNED));
		EXPECT_EQ(10, count_calls(trace, "other_work", CALL_RETURNED));
		EXPECT_EQ(16, count_calls(trace, "introduce", CALL_RETURNED));
	}
}

/* glibc's memcpy() is an ifunc, and shares its code, so uprobes stand in. */
TEST(free_and_memcpy_are_chosen_by_name)
{
	struct process *target = served_start("plain/copier"), *tracer;
	struct seen_trace *trace;

	/* Binds them, as a running server would have. */
	ask(target, "copy_and_free", 1);
	tracer = attach_start(target->pid, "-f", "free", "-f", "memcpy", "-f",
			      "copy_and_free", "--args");
	ask(target, "copy_and_free", 70);
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(70, count_calls_at(trace, "free", CALL_RETURNED, 1));
	/* What the other is called depends on the CPU and on debug symbols. */
	EXPECT_EQ(2 * 70, count_calls_at(trace, NULL, CALL_RETURNED, 1));
}

TEST(top_counts_every_call)
{
	struct process *target = served_start("plain/workers");
	struct process *top = attach_await(attach_spawn_argv(
		target->pid, ARGV("top", "--json", "-i", "10ms")));
	long long calls = 0;
	json_t *table;
	size_t i;

	for (i = 0; i < 3; i++) {
		ask(target, "mixed", 1000);
		process_read_line(top);
	}
	detach_cleanly(top, target->pid);
	json_array_foreach(output_json_lines(top), i, table)
		calls += report_calls(table, "work");
	EXPECT_EQ(6000, calls);
}

TEST(arguments_without_dwarf_are_registers)
{
	struct process *target = served_start("plain/workers-nodebug");
	struct process *tracer =
		attach_start(target->pid, "--args", "-f", "other_work");
	json_t *events;

	ask(target, "mixed", 1);
	detach_cleanly(tracer, target->pid);
	events = xtracectl_json_lines("dump", "--json");
	EXPECT_STREQ("0x3",
		     json_string_value(json_array_get(
			     json_object_get(json_array_get(events, 0), "args"),
			     0)));
	EXPECT_STREQ(
		"0x8",
		json_string_value(json_array_get(
			json_object_get(json_array_get(events, 1), "ret"), 0)));
}

TEST(the_flight_recorder_a_trigger_and_the_exports)
{
	static const char *const formats[] = { "html", "perfetto", "chrome",
					       "pprof", "xray" };
	struct process *target = served_start("plain/shop");
	struct process *tracer =
		attach_start(target->pid, "--flight", "--trigger", "stall>1ms");
	json_t *report;

	ask(target, "quick_orders", 100);
	output_of("snapshot", id_of(target), "-o", "asked");
	process_await_stderr(tracer, "saved ");
	ask(target, "slow_order", 2);
	EXPECT_CONTAINS(process_await_stderr(tracer, "saved "),
			"xtrace.data: stall took ");
	detach_cleanly(tracer, target->pid);

	EXPECT_EQ(400, report_calls(xtracectl_json("report", "--json", "asked"),
				    "price"));
	report = xtracectl_json("report", "--json");
	EXPECT_EQ(101, report_calls(report, "order"));
	EXPECT_EQ(1, report_calls(report, "stall"));
	EXPECT_CONTAINS(output_of("export", "--format", "folded", "-o", "-"),
			"quick_orders;order;price ");
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		EXPECT_EQ(0, xtracectl("export", "asked", "--format",
				       formats[i], "-o", formats[i])
				     ->status);
	EXPECT_CONTAINS(llvm_xray("account", "xray", "--instr_map", "xray.elf",
				  "--format", "csv"),
			",400,");
}

TEST(waits_name_the_detoured_waker)
{
	struct process *target = served_start("plain/waiter");
	struct process *tracer = attach_start(target->pid, "--waits");
	long holder = ask(target, "contend", 50);

	ask(target, "fault", 1000);
	detach_cleanly(tracer, target->pid);
	EXPECT_CONTAINS(output_of("tree", "-f", "cache_get"),
			strf("woken by thread %ld in cache_flush", holder));
	EXPECT_EQ(1000, json_int_at(report_function(xtracectl_json("report",
								   "--json"),
						    "touch_pages"),
				    "page_faults"));
}

TEST_HARNESS_MAIN
