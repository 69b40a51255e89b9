// SPDX-License-Identifier: GPL-2.0-only
/* Targets that turn into another program, with and without --follow. */
#include <sys/stat.h>

#include "selftests/lib/hazard.h"

static void exec_next(struct process *target)
{
	ask(target, "calls", 5);
	ask_later(target, "exec", 0);
	served_await(target);
}

TEST(exec_ends_the_attachment)
{
	struct process *target = served_start("family", target_path("workers"));
	struct process *tracer = attach_start(target->pid);

	exec_next(target);
	ask(target, "calls", 1000);
	EXPECT_EQ(0, process_wait(tracer));
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_EQ(0, count_mappings(target->pid, XTRACE_ARENA_NAME));
	EXPECT_EQ(10, trace_load_whole("xtrace.data")->events.count);
	EXPECT_EQ(0, process_wait(target));
}

static size_t entries_in(const struct seen_trace *trace, const char *program)
{
	size_t count = 0;

	vec_for_each(event, &trace->events)
		count += event->kind == EVENT_ENTER &&
			 !strcmp(event->object, program);
	return count;
}

TEST(exec_is_followed)
{
	char *family = target_path("family"), *workers = target_path("workers");
	struct process *target = served_start("family", family, workers);
	struct process *tracer = attach_start(target->pid, "--follow");
	struct seen_trace *trace;

	/* First the same program again, perhaps at the same addresses. */
	exec_next(target);
	await_recording(target->pid);
	exec_next(target);
	await_recording(target->pid);
	ask(target, "calls", 300);
	detach_cleanly(tracer, target->pid);

	trace = trace_load_whole("xtrace.data");
	EXPECT_EQ(10, entries_in(trace, family));
	EXPECT_EQ(300, entries_in(trace, workers));
	EXPECT_EQ(310, count_entries(trace, "work", target->pid));
}

TEST(exec_is_followed_through_a_program_without_sleds)
{
	struct process *target = served_start("family", "/bin/sh", "-c",
					      "echo ready; read _; exec \"$0\"",
					      target_path("workers"));
	struct process *tracer = attach_start(target->pid, "--follow");

	exec_next(target);
	process_send(target, "");
	served_await(target);
	await_recording(target->pid);
	ask(target, "calls", 300);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(305, count_entries(trace_load_whole("xtrace.data"), "work",
				     target->pid));
}

/* Some of them fall while the tracer is following the one before. */
TEST(a_rush_of_execs_is_followed)
{
	const char *script =
		"[ $1 = 0 ] && exec \"$2\"; exec sh -c \"$0\" \"$0\" $(($1 - 1)) \"$2\"";
	struct process *target =
		served_start("family", "/bin/sh", "-c", script, script,
			     test_runs_at_full_speed() ? "2000" : "20",
			     target_path("workers"));
	struct process *tracer = attach_start(target->pid, "--follow");

	exec_next(target);
	WAIT_UNTIL(!process_alive(tracer) || is_recording(target->pid, 0));
	ask(target, "calls", 300);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(305, count_entries(trace_load("xtrace.data"), "work",
				     target->pid));
}

static char *copy_here(const char *path, const char *name, mode_t mode)
{
	size_t size;
	char *contents = file_read(path, &size);

	file_write(name, contents, size);
	if (chmod(name, mode))
		fail_test("cannot change the mode of %s: %m", name);
	return scratch_path(name);
}

/*
 * Root makes a set-user-id program and runs the rest as another user. Anyone
 * else makes an unreadable one, which the kernel shields in the same way.
 */
static void check_privileged_exec(struct __test_metadata *_metadata,
				  const char *option)
{
	uid_t uid = geteuid() ?: OTHER_UID;
	char *ctl = copy_here(xtracectl_path(), "xtracectl", 0755);
	char *family = copy_here(target_path("family"), "family", 0755);
	char *next = copy_here(family, "privileged", geteuid() ? 0111 : 04755);
	struct process *target, *tracer;

	if (test_backend_is("kmod"))
		ASSERT_EQ(0, chmod("/dev/xtrace", 0666));
	target = served_await(process_start_as(uid, ARGV(family, next)));
	tracer = attach_await(process_start_as(
		uid, ARGV(ctl, "attach", option, "--backend", test_backend(),
			  strf("%d", target->pid))));
	if (test_backend_is("kmod"))
		ASSERT_EQ(0, chmod("/dev/xtrace", 0600));

	exec_next(target);
	EXPECT_EQ(geteuid(), ask(target, "effective_uid", 0));
	ask(target, "calls", 1000);
	EXPECT_EQ(0, process_wait(tracer));
	if (!geteuid()) {
		EXPECT_EQ(0, changed_text_bytes(target->pid));
		EXPECT_EQ(0, count_mappings(target->pid, XTRACE_ARENA_NAME));
	}
	EXPECT_EQ(10, trace_load_whole("xtrace.data")->events.count);
	EXPECT_EQ(0, process_wait(target));
}

TEST(a_privileged_program_is_not_traced)
{
	check_privileged_exec(_metadata, "--exclude=absent");
}

TEST(a_privileged_program_is_not_followed)
{
	check_privileged_exec(_metadata, "--follow");
}

TEST_HARNESS_MAIN
