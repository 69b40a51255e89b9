// SPDX-License-Identifier: GPL-2.0-only
/* Targets that have children, with and without --follow. */
#include "selftests/lib/hazard.h"

static void await_restored(pid_t pid)
{
	WAIT_UNTIL(!changed_text_bytes(pid));
}

/* Attaches to @pid, which answers the requests for @target, and counts. */
static void check_attachable(struct __test_metadata *_metadata,
			     struct process *target, pid_t pid)
{
	struct process *tracer = attach_start(pid, "-o", "later.data");
	struct seen_trace *trace;

	ask(target, "calls", 11);
	detach_cleanly(tracer, pid);
	trace = trace_load_whole("later.data");
	EXPECT_EQ(11, count_entries(trace, "work", pid));
	EXPECT_EQ(22, trace->events.count);
}

static void check_child_is_left_alone(struct __test_metadata *_metadata,
				      const char *name)
{
	struct process *target = served_start(name);
	struct process *tracer = attach_start(target->pid);
	pid_t child = ask(target, "new_child", 0);
	struct seen_trace *trace;

	ask(target, "calls", 1000);
	await_restored(child);
	WAIT_UNTIL(!count_mappings(child, XTRACE_RINGS_NAME));
	check_attachable(_metadata, target, child);
	EXPECT_EQ(7, ask(target, "leave", 7));

	ask(target, "calls", 5);
	detach_cleanly(tracer, target->pid);
	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(5, count_entries(trace, "work", target->pid));
	EXPECT_EQ(10, trace->events.count);
}

TEST(a_forked_child_is_restored)
{
	check_child_is_left_alone(_metadata, "family");
}

TEST(a_child_gives_up_the_atomic_rings_that_it_inherits)
{
	switch_rseq_off();
	check_child_is_left_alone(_metadata, "family");
}

TEST(a_raw_clone_is_restored)
{
	check_child_is_left_alone(_metadata, "cloner");
}

static struct seen_trace *follow_child(struct __test_metadata *_metadata,
				       const char *name, pid_t *child)
{
	struct process *target = served_start(name);
	struct process *tracer = attach_start(target->pid, "--follow");
	struct seen_trace *trace;

	ask(target, "calls", 5);
	*child = ask(target, "new_child", 0);
	await_recording(*child);
	ask(target, "calls", 300);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(0, changed_text_bytes(*child));
	EXPECT_EQ(7, ask(target, "leave", 7));

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(5, count_entries(trace, "work", target->pid));
	EXPECT_EQ(300, count_entries(trace, "work", *child));
	EXPECT_EQ(305, count_calls(trace, NULL, CALL_RETURNED));
	return trace;
}

TEST(a_forked_child_is_followed)
{
	pid_t child;
	struct seen_trace *trace = follow_child(_metadata, "family", &child);

	vec_for_each(event, &trace->events)
		ASSERT_EQ(event->pid, event->tid);
}

TEST(a_raw_clone_is_followed)
{
	pid_t child;

	/* It has its parent's thread id, so it needs rings of its own. */
	EXPECT_LE(1, follow_child(_metadata, "cloner", &child)->gaps[GAP_LATE]);
}

TEST(a_preforking_server_is_one_trace)
{
	struct process *target = served_start("family"), *tracer;
	struct seen_trace *trace;
	pid_t workers[4];

	/* Some of its workers are older than the attachment. */
	for (int i = 0; i < 2; i++)
		workers[i] = ask(target, "prefork", 100 + i);
	tracer = attach_start(target->pid, "--follow");
	for (int i = 2; i < 4; i++)
		workers[i] = ask(target, "prefork", 100 + i);
	for (int i = 0; i < 4; i++)
		await_recording(workers[i]);
	EXPECT_EQ(4, ask(target, "run_workers", 0));
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(100 + i, count_entries(trace, "work", workers[i]));
	EXPECT_EQ(406,
		  report_calls(xtracectl_json("report", "--json"), "work"));
}

/* These end while the tracer is still restoring or joining them. */
static void check_brief_children(struct __test_metadata *_metadata,
				 struct process *target, struct process *tracer)
{
	EXPECT_EQ(100, ask(target, "brief_children", 100));
	ask(target, "calls", 5);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(5, count_entries(trace_load_whole("xtrace.data"), "work",
				   target->pid));
}

TEST(brief_children_are_unharmed)
{
	struct process *target = served_start("family");

	check_brief_children(_metadata, target, attach_start(target->pid));
	check_brief_children(_metadata, target,
			     attach_start(target->pid, "--follow"));
}

/* A child in its parent's memory writes to its rings, and must tear nothing. */
static void check_shared_memory(struct __test_metadata *_metadata,
				struct process *target, struct process *tracer)
{
	/* The calls of vfork()'s child are left out where that can be hooked. */
	const size_t left_out = XTRACE_HAS_DETOURS ? 20000 : 0;
	struct seen_trace *trace;
	u64 next = 0;

	ask(target, "vfork_child", 20000);
	ask(target, "share_memory", 20000);
	detach_cleanly(tracer, target->pid);

	trace = trace_load("xtrace.data");
	EXPECT_EQ(2 * left_out, trace->lost);
	EXPECT_EQ(0, trace->gaps[GAP_LOST] + trace->gaps[GAP_DAMAGE]);
	EXPECT_EQ(20000, count_entries(trace, "work", ANY_PID));
	EXPECT_EQ(40000 - left_out, count_entries(trace, "in_child", ANY_PID));
	EXPECT_EQ(120000 - 2 * left_out, trace->events.count);
	vec_for_each(event, &trace->events)
		if (event->kind == EVENT_ENTER &&
		    strcmp(event->function, "work"))
			ASSERT_EQ(next++ % 20000, event->value);
}

TEST(children_that_share_memory_tear_no_record)
{
	struct process *target = served_start("cloner");

	check_shared_memory(_metadata, target,
			    attach_start(target->pid, "--buffer-size", "4M"));
	check_shared_memory(_metadata, target,
			    attach_start(target->pid, "--buffer-size", "4M",
					 "--follow"));
}

TEST(a_daemon_is_restored)
{
	struct process *target = served_start_outliving("family");
	struct process *tracer = attach_start(target->pid);
	pid_t daemon;

	ask(target, "calls", 5);
	daemon = ask(target, "become_daemon", 0);
	ask(target, "calls", 1000);
	EXPECT_EQ(0, process_wait(tracer));
	EXPECT_EQ(0, changed_text_bytes(daemon));
	EXPECT_EQ(10, trace_load_whole("xtrace.data")->events.count);
	check_attachable(_metadata, target, daemon);
}

TEST(a_daemon_is_followed)
{
	struct process *target = served_start_outliving("family");
	struct process *tracer = attach_start(target->pid, "--follow");
	pid_t daemon = ask(target, "become_daemon", 0);

	await_recording(daemon);
	ask(target, "calls", 300);
	detach_cleanly(tracer, daemon);
	EXPECT_EQ(300, count_entries(trace_load_whole("xtrace.data"), "work",
				     daemon));
}

TEST(closing_every_descriptor_changes_nothing)
{
	struct process *target = served_start("family");
	char *folder = strf("/proc/%d/fd", target->pid);
	char *descriptors = run_command("ls", folder)->out;
	struct process *tracer = attach_start(target->pid, "--follow");

	EXPECT_STREQ(descriptors, run_command("ls", folder)->out);
	ask(target, "calls", 5);
	ask(target, "close_descriptors", 0);
	ask(target, "calls", 6);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(22, trace_load_whole("xtrace.data")->events.count);
}

TEST_HARNESS_MAIN
