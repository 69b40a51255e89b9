// SPDX-License-Identifier: GPL-2.0-only
/* Targets with their own users, files and process ids. */
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

#define contain(script, program, ...)                                          \
	process_start(ARGV("unshare", "--map-root-user", "--mount", "--pid",   \
			   "--mount-proc", "--kill-child", "sh", "-c", script, \
			   target_path(program), ##__VA_ARGS__))

/* Returns commands that put the program where, outside, another one is. */
static const char *install_over_decoy(void)
{
	if (run_command("sh", "-c", "mkdir bin && cp /bin/cat bin/server")
		    ->status)
		fail_test("cannot make the decoy");
	return "mount -t tmpfs none bin && cp \"$0\" bin/server";
}

static void trace_inside(struct __test_metadata *_metadata,
			 struct process *container, const char *path)
{
	pid_t pid = nth_child(served_await(container)->pid, 0);
	struct process *tracer = attach_start(pid);
	struct seen_trace *trace;
	pid_t tid;

	ask(container, "calls", 10);
	tid = (pid_t)ask(container, "hand_over", 0);
	ask(container, "calls", 20);
	ASSERT_EQ(0, attach_stop(tracer));
	EXPECT_EQ(0, count_mappings(pid, XTRACE_RINGS_NAME));

	/* The pid is the one that we know; the threads have their own ids. */
	trace = trace_load_whole("xtrace.data");
	ASSERT_EQ(30, count_entries(trace, "work", pid));
	ASSERT_EQ(60, trace->events.count);
	EXPECT_STREQ(path, trace->events.items[0].object);
	EXPECT_EQ(1, trace->events.items[19].tid);
	EXPECT_EQ(tid, trace->events.items[20].tid);
	EXPECT_EQ(0, process_wait(container));
}

TEST_BOTH_PROTOCOLS(the_program_is_the_one_that_the_container_sees)
{
	trace_inside(
		_metadata,
		contain(strf("%s && exec bin/server", install_over_decoy()),
			"confined"),
		scratch_path("bin/server"));
}

TEST(a_root_with_nothing_but_the_program)
{
	trace_inside(
		_metadata,
		contain(strf("%s && cd bin && exec unshare --root . /server",
			     install_over_decoy()),
			"confined-static"),
		scratch_path("bin/server"));
}

TEST(a_tracer_inside_keeps_one_outside_away)
{
	struct process *container = served_await(
		contain("exec \"$1\" run --backend \"$2\" -- \"$0\"", "workers",
			xtracectl_path(), test_backend()));
	pid_t tracer = nth_child(container->pid, 0);
	pid_t pid = nth_child(tracer, test_backend_is("ptrace"));

	expect_refusal(attach_spawn(pid, "-o", "outside"), "already traced");
	ask(container, "calls", 10);
	ASSERT_EQ(0, process_wait(container));
	EXPECT_EQ(10, count_calls(trace_load_whole("xtrace.data"), "work",
				  CALL_RETURNED));
}

TEST_HARNESS_MAIN
