// SPDX-License-Identifier: GPL-2.0-only
/* Libraries that come and go while their process is traced. */
#include "selftests/lib/hazard.h"

enum {
	LIBRARY_A,
	LIBRARY_B
};

/* What the request "call" makes. */
#define CALLS 10L

static struct process *start_loader(void)
{
	return served_start("loader", target_path("libplugin.so"),
			    target_path("libplugin-b.so"));
}

static long load_and_await(struct process *target, int library)
{
	long address = ask(target, "load", library);

	await_recording_at(target->pid, address);
	return address;
}

static void check_objects(struct __test_metadata *_metadata,
			  const struct seen_trace *trace)
{
	char *a = target_path("libplugin.so"),
	     *b = target_path("libplugin-b.so");

	vec_for_each(event, &trace->events) {
		if (!strcmp(event->function, "plugin_a"))
			ASSERT_STREQ(a, event->object);
		if (!strcmp(event->function, "plugin_b"))
			ASSERT_STREQ(b, event->object);
	}
}

TEST_BOTH_PROTOCOLS(old_and_new_libraries_record)
{
	struct process *target = start_loader(), *tracer;
	struct seen_trace *trace;

	ask(target, "load", LIBRARY_A);
	tracer = attach_start(target->pid);
	ask(target, "call", LIBRARY_A);
	load_and_await(target, LIBRARY_B);
	ask(target, "call", LIBRARY_B);
	ask(target, "call", LIBRARY_B);
	ask(target, "in_program", 0);
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(CALLS, count_calls(trace, "plugin_a", CALL_RETURNED));
	EXPECT_EQ(2 * CALLS, count_calls(trace, "plugin_b", CALL_RETURNED));
	EXPECT_EQ(3 * CALLS + 1, trace->calls.count);
	/* The module has the new one held until it is patched. */
	EXPECT_EQ(!XTRACE_HAS_DETOURS || !test_backend_is("kmod"),
		  trace->gaps[GAP_LATE]);
	check_objects(_metadata, trace);
}

TEST(a_library_at_anothers_address_has_its_own_names)
{
	struct process *target = start_loader();
	struct process *tracer = attach_start(target->pid);
	struct seen_trace *trace;
	long address = 0;

	/* The last time, a library takes its own old place. */
	for (int i = 0; i < 5; i++) {
		int library = i == 1 ? LIBRARY_B : LIBRARY_A;
		long now = load_and_await(target, library);

		ASSERT_EQ(address ?: now, now);
		address = now;
		ask(target, "call", library);
		ask(target, "unload", library);
	}
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(4 * CALLS, count_calls(trace, "plugin_a", CALL_RETURNED));
	EXPECT_EQ(CALLS, count_calls(trace, "plugin_b", CALL_RETURNED));
	check_objects(_metadata, trace);
}

/* The tracer hears of the swap only when it is already on its way out. */
TEST(detach_writes_nothing_to_a_newcomer)
{
	struct process *target = start_loader();
	struct process *tracer = attach_start(target->pid);
	long address = load_and_await(target, LIBRARY_A);
	struct seen_trace *trace;

	process_freeze(tracer);
	ask(target, "call", LIBRARY_A);
	ask(target, "unload", LIBRARY_A);
	ASSERT_EQ(address, ask(target, "load", LIBRARY_B));
	kill(tracer->pid, SIGINT);
	kill(tracer->pid, SIGCONT);
	EXPECT_EQ(0, process_wait(tracer));

	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_EQ(CALLS, ask(target, "call", LIBRARY_B));
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(CALLS, count_calls(trace, "plugin_a", CALL_RETURNED));
	EXPECT_EQ(2 * CALLS, trace->events.count);
}

TEST(attaching_and_detaching_race_with_dlclose)
{
	struct process *target = start_loader();

	ask(target, "start_churning", 0);
	for (int i = test_runs_at_full_speed() ? 20 : 4; i; i--) {
		struct process *tracer =
			attach_spawn(target->pid, "-d", "50ms");

		if (process_wait(tracer))
			process_fail(tracer, "failed");
		check_objects(_metadata, trace_load_whole("xtrace.data"));
	}
	EXPECT_LT(0, ask(target, "stop_churning", 0));
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_EQ(0, process_wait(target));
}

TEST(object_chooses_among_libraries)
{
	struct process *target = start_loader(), *tracer;
	struct seen_trace *trace;

	ask(target, "load_all", 0);
	tracer = attach_start(target->pid, "--object", "*plugin-b*");
	ask(target, "call_all", 0);
	ask(target, "in_program", 0);
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(CALLS, count_entries(trace, "plugin_b", ANY_PID));
	EXPECT_EQ(2 * CALLS, trace->events.count);
}

#define MANY 260

TEST(more_objects_than_xray_can_number)
{
	const char *argv[MANY + 2] = { "loader" };
	struct process *target, *tracer;
	struct seen_trace *trace;
	size_t size, i = 0;
	char *library = file_read(target_path("libplugin.so"), &size);

	for (int n = 1; n <= MANY; n++) {
		argv[n] = scratch_path(strf("lib%d.so", n));
		file_write(argv[n], library, size);
	}
	target = served_await(target_start_argv(argv));
	ask(target, "load_all", 0);
	tracer = attach_start(target->pid);
	ask(target, "call_all", 0);
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	ASSERT_EQ(2 * CALLS * MANY, trace->events.count);
	vec_for_each(event, &trace->events)
		ASSERT_STREQ(argv[1 + i++ / (2 * CALLS)], event->object);
}

TEST_HARNESS_MAIN
