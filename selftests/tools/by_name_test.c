// SPDX-License-Identifier: GPL-2.0-only
/* Giving a process by its name, and a function by an alias. */
#include <sys/stat.h>

#include "selftests/lib/harness.h"
#include "selftests/tools/views.h"

/* A name that no other test's process has. */
static char *unique(const char *stem)
{
	return strf("%s%d", stem, getpid());
}

static char *install(const char *name)
{
	if (run_command("cp", target_path("namesake"), name)->status)
		fail_test("cannot copy the target");
	return strf("./%s", name);
}

static struct process *start(const char *path, const char *argument)
{
	struct process *target = process_start(ARGV(path, argument));

	process_expect(target, "ready");
	return target;
}

/* The process that @name stands for, or 0. */
static int found(const char *name)
{
	struct process *detach = xtracectl("detach", name);
	const char *at = strstr(detach->err, "process ");

	if (detach->status == 1 &&
	    strstr(detach->err, strf("no process is named '%s'", name)))
		return 0;
	if (detach->status || !at)
		process_fail(detach, "detach failed");
	return (int)strtol(at + strlen("process "), NULL, 10);
}

TEST(by_comm_program_or_argv0)
{
	char *program = unique("check"), *link = unique("server");
	struct process *target;

	ASSERT_EQ(0, symlink(install(program), link));
	target = start(scratch_path(link), NULL);
	EXPECT_EQ(target->pid, found(link));
	EXPECT_EQ(target->pid, found(program));

	process_ask(target, strf("comm %s", unique("main")));
	EXPECT_EQ(target->pid, found(unique("main")));
	EXPECT_EQ(target->pid, found(link));

	process_ask(target,
		    strf("title %s: reads /%s", unique("web"), unique("f")));
	EXPECT_EQ(target->pid, found(unique("web")));
	EXPECT_EQ(0, found(unique("f")));
	EXPECT_EQ(0, found(link));

	ASSERT_EQ(0, unlink(program));
	EXPECT_EQ(target->pid, found(program));
}

TEST(a_name_that_is_longer_than_a_comm)
{
	char *stem = strf("%-15d", getpid()), *name;
	struct process *target;

	for (char *space; (space = strchr(stem, ' '));)
		*space = 'x';
	name = strf("%s-one", stem);
	target = start(install(name), NULL);
	EXPECT_EQ(target->pid, found(name));
	EXPECT_EQ(target->pid, found(stem));
	EXPECT_EQ(0, found(strf("%s-two", stem)));
	process_finish(target);

	/* As for a script, whose name only the comm has. */
	target = start(install(unique("shell")), NULL);
	process_ask(target, strf("comm %s", name));
	EXPECT_EQ(target->pid, found(name));
}

TEST(a_server_with_workers_is_its_root)
{
	char *name = unique("server"), *path = install(name);
	struct process *first = start(path, "one"), *second;
	struct process *low, *high;

	process_ask(first, "worker");
	process_ask(first, "worker");
	EXPECT_EQ(first->pid, found(name));

	second = start(path, "two");
	low = first->pid < second->pid ? first : second;
	high = low == first ? second : first;
	EXPECT_STREQ(
		strf("xtracectl: 2 unrelated processes are named '%s': %d (%s %s), %d (%s %s); give the id of one\n",
		     name, low->pid, path, low == first ? "one" : "two",
		     high->pid, path, low == first ? "two" : "one"),
		error_of(1, "attach", name));
	EXPECT_NE(0, access("xtrace.data", F_OK));
}

TEST(never_a_zombie_a_guard_or_ourselves)
{
	char *name = unique("tracer");
	struct process *target = start(install(unique("server")), NULL);

	process_ask(target, strf("zombie %s", unique("dead")));
	EXPECT_EQ(0, found(unique("dead")));
	process_ask(target, "comm xtrace-guard");
	EXPECT_EQ(0, found(unique("server")));

	ASSERT_EQ(0, symlink(xtracectl_path(), name));
	EXPECT_CONTAINS(run_command(strf("./%s", name), "detach", name)->err,
			"no process is named");
}

TEST(a_wrong_name_gets_the_nearest)
{
	start(install(unique("server")), NULL);
	EXPECT_CONTAINS(error_of(1, "top", unique("sever")),
			strf("; nearest: %s", unique("server")));
	EXPECT_CONTAINS(error_of(2, "attach", "0"), "not a process id");
	EXPECT_CONTAINS(error_of(2, "attach", ""), "not a process id");
}

TEST(list_prefers_a_file)
{
	char *name = unique("server");

	start(install(name), NULL);
	ASSERT_EQ(0, unlink(name));
	EXPECT_CONTAINS(output_of("list", name), " add_slowly\n");
	ASSERT_EQ(0, mkdir(name, 0700));
	EXPECT_CONTAINS(output_of("list", name), " add_slowly\n");
	ASSERT_EQ(0, rmdir(name));
	file_write(name, "text", 4);
	EXPECT_CONTAINS(error_of(1, "list", name), "is not an ELF file");
	EXPECT_CONTAINS(
		error_of(1, "list", "absent-name"),
		"No such file or directory, and no process is named 'absent-name'");
}

static long long calls_by(const char *option, const char *value)
{
	return report_calls(xtracectl_json("report", "--json", option, value),
			    "release");
}

TEST(names_and_aliases_serve_from_attach_to_report)
{
	char *name = unique("server");
	struct process *target = start(install(name), NULL);
	struct process *tracer = attach_await(
		xtracectl_start("attach", name, "--backend", test_backend(),
				"-f", "__impl_release"));

	for (int i = 0; i < 3; i++)
		process_ask(target, "call");
	EXPECT_CONTAINS(output_of("status", name), strf("%d", target->pid));
	EXPECT_EQ(0, xtracectl("detach", name)->status);
	EXPECT_EQ(0, process_wait(tracer));

	EXPECT_EQ(1, json_array_size(json_object_get(
			     xtracectl_json("report", "--json"), "functions")));
	EXPECT_EQ(3, calls_by("-f", "rel"));
	EXPECT_EQ(3, calls_by("-f", "release_every*"));
	EXPECT_EQ(0, calls_by("-x", "__impl_release"));
	EXPECT_EQ(3, calls_by("--pid", name));
	EXPECT_CONTAINS(error_of(1, "report", "--pid", "other"),
			"no process named 'other'");
}

TEST_HARNESS_MAIN
