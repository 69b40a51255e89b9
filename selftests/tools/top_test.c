// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/util/base.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/served.h"
#include "selftests/tools/terminal.h"

/* Where a row's name begins. */
#define NAME_COLUMN 64

/* The names in the table from the top down, such as "work relay". */
static char *names(void)
{
	char *rest = strstr(terminal_text(), "RUNNING"), *list = strf("%s", "");

	strsep(&rest, "\n");
	while (rest) {
		char *line = strsep(&rest, "\n");

		if (line[0] == ' ' && strlen(line) > NAME_COLUMN)
			list = strf("%s%s%s", list, list[0] ? " " : "",
				    line + NAME_COLUMN);
	}
	return list;
}

static void await_names(const char *list)
{
	time_t deadline = deadline_start();

	while (strcmp(names(), list) != 0)
		keep_waiting(deadline,
			     strf("'%s' in\n%s", list, terminal_text()));
}

static void start_top(pid_t pid, const char *options)
{
	terminal_start();
	press(strf("xtracectl top -i 50ms --backend %s %s %d", test_backend(),
		   options, pid),
	      "Enter");
	terminal_await("q quit");
}

static void expect_clean_end(pid_t pid)
{
	terminal_await("backend; Ctrl-C");
	WAIT_UNTIL(!strstr(terminal_text(), "q quit"));
	press("echo status $?", "Enter");
	terminal_await("status 0\n");
	if (pid && changed_text_bytes(pid))
		fail_test("the target is still patched");
}

TEST(keys_sort_and_filter)
{
	struct process *target = served_start("workers");

	start_top(target->pid, "--cumulative --sort rate");
	terminal_await("workers, all ");
	ask(target, "mixed", 1000);
	await_names("work other_work relay");
	terminal_await("CALLS/S*");
	press("r");
	await_names("relay other_work work");
	press("r", "<");
	terminal_await("FUNCTION*");
	await_names("other_work relay work");

	press("/", "WORq");
	terminal_await("filter: WORq_");
	await_names("");
	press("BSpace", "Enter");
	terminal_await("[WOR]");
	await_names("other_work work");
	press("/", "w*", "Enter");
	await_names("work");
	press("Escape");
	await_names("other_work relay work");

	press("c");
	terminal_await("workers, last ");
	await_names("");
	press("q");
	expect_clean_end(target->pid);
}

TEST(a_pause_loses_no_calls)
{
	struct process *target = served_start("workers");

	start_top(target->pid, "-c");
	press("Space");
	terminal_await("PAUSED");
	ask(target, "calls", 10);
	press("r");
	terminal_await("SELF^");
	EXPECT_STREQ("", names());
	press("Space");
	await_names("work");
	press("C-c");
	expect_clean_end(target->pid);
}

TEST(a_small_window_scrolls)
{
	struct process *target = served_start("workers");

	start_top(target->pid, "-c -s name");
	ask(target, "mixed", 1);
	await_names("other_work relay work");
	tmux("resize-window", "-x", "70", "-y", "6");
	await_names("other_ relay");
	press("End");
	await_names("relay work");
	press("Up");
	await_names("other_ relay");
	tmux("resize-window", "-x", "100", "-y", "24");
	await_names("other_work relay work");
}

TEST(it_gives_the_terminal_back_when_suspended)
{
	struct process *target = served_start("workers");

	start_top(target->pid, "-c");
	press("C-z");
	terminal_await("Stopped");
	EXPECT_EQ(NULL, strstr(terminal_text(), "q quit"));
	ask(target, "calls", 10);
	press("fg", "Enter");
	await_names("work");
	press("r");
	terminal_await("SELF^");
}

TEST(it_ends_with_the_target)
{
	struct process *target = served_start("workers");

	start_top(target->pid, "");
	EXPECT_EQ(0, process_wait(target));
	terminal_await("the target exited");
	expect_clean_end(0);
}

TEST(closing_the_terminal_restores_the_target)
{
	struct process *target = served_start("workers");

	start_top(target->pid, "");
	EXPECT_NE(0, changed_text_bytes(target->pid));
	tmux("kill-session");
	WAIT_UNTIL(!changed_text_bytes(target->pid));
}

#define top_start(pid, ...) \
	attach_await(attach_spawn_argv(pid, ARGV("top", __VA_ARGS__)))

TEST(intervals_add_up_exactly)
{
	struct process *target = served_start("workers");
	struct process *top = top_start(target->pid, "--json", "-i", "10ms");
	long long calls = 0, events = 0;
	json_t *table;
	size_t i;

	for (i = 0; i < 5; i++) {
		ask(target, "mixed", 1000);
		process_read_line(top);
	}
	detach_cleanly(top, target->pid);
	json_array_foreach(output_json_lines(top), i, table) {
		calls += report_calls(table, "work");
		events += json_int_at(table, "events");
	}
	EXPECT_EQ(10000, calls);
	EXPECT_EQ(40000, events);
	EXPECT_NE(0, access("xtrace.data", F_OK));
}

TEST(a_pipe_gets_plain_tables_until_it_closes)
{
	struct process *target = served_start("workers");

	EXPECT_STREQ(
		" CALLS/S     SELF*   TOTAL      P50      P99      MAX  RUNNING  FUNCTION\n",
		run_command(
			"sh", "-c",
			"\"$0\" top -i 10ms --backend $1 $2 | sed -n '2{p;q}'",
			xtracectl_path(), test_backend(),
			strf("%d", target->pid))
			->out);
	EXPECT_EQ(0, changed_text_bytes(target->pid));
}

TEST(bad_input_is_refused)
{
	struct process *target = served_start("workers");
	char *pid = strf("%d", target->pid);

	EXPECT_CONTAINS(error_of(2, "top"), "give one process id");
	EXPECT_CONTAINS(error_of(2, "top", "-s", "p90", pid), "not 'p90'");
	EXPECT_CONTAINS(error_of(2, "top", "-i", "1ms", pid), "at least 10");
	EXPECT_CONTAINS(error_of(1, "top", "-f", "wrok", pid), "wrok");
	EXPECT_EQ(0, changed_text_bytes(target->pid));
}

TEST_HARNESS_MAIN
