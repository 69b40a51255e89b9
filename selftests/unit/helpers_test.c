// SPDX-License-Identifier: GPL-2.0-only
/* Other tests trust selftests/lib and the judge to notice what went wrong. */
#include <fcntl.h>

#include "selftests/lib/harness.h"

TEST(streams_and_status_are_kept_apart)
{
	struct process *shell =
		run_command("sh", "-c", "echo out; echo err >&2; exit 7");

	EXPECT_STREQ("out\n", shell->out);
	EXPECT_STREQ("err\n", shell->err);
	EXPECT_EQ(7, shell->status);
}

TEST(output_larger_than_a_pipe_is_whole)
{
	struct process *head = run_command("head", "-c1000000", "/dev/zero");

	EXPECT_EQ(1000000, head->out_capture.size);
}

TEST(lines_are_exchanged)
{
	struct process *cat = process_start(ARGV("cat"));

	EXPECT_STREQ("one", process_ask(cat, "one"));
	EXPECT_STREQ("two", process_ask(cat, "two"));
	EXPECT_TRUE(process_alive(cat));
	EXPECT_EQ(128 + SIGINT, process_stop(cat, SIGINT));
	EXPECT_FALSE(process_alive(cat));
}

TEST(a_test_starts_in_an_empty_folder)
{
	EXPECT_STREQ("", run_command("ls", "-A")->out);
	file_write("note", "text", 4);
	EXPECT_STREQ("text", file_read(scratch_path("note"), NULL));
}

static void never_called(void)
{
}

TEST(one_changed_byte_of_text_is_seen)
{
	int memory = open("/proc/self/mem", O_RDWR);
	off_t address = (uintptr_t)never_called;
	char byte;

	EXPECT_EQ(0, changed_text_bytes(getpid()));
	ASSERT_EQ(1, pread(memory, &byte, 1, address));
	byte ^= 1;
	ASSERT_EQ(1, pwrite(memory, &byte, 1, address));
	EXPECT_EQ(1, changed_text_bytes(getpid()));
	EXPECT_EQ(1, count_mappings(getpid(), "[stack]"));
}

static const char *judge(const char *tap, int status)
{
	file_write("tap", tap, strlen(tap));
	return run_command("awk", "-v", strf("status=%d", status), "-f",
			   source_path("selftests/judge.awk"), "tap")
		->out;
}

TEST(only_complete_tap_passes)
{
	EXPECT_STREQ("2 0 \n", judge("1..2\nok 1 a\n# note\nok 2 b\n", 0));
	EXPECT_STREQ("1 1 \n", judge("1..2\nok 1 a\nnot ok 2 b\n", 1));
	EXPECT_STREQ("0 1 no plan, status 0\n", judge("", 0));
	EXPECT_STREQ("1 1 no plan, status 0\n", judge("ok 1 a\n", 0));
	EXPECT_STREQ("0 1 no plan, status 0\n", judge("1..0 # SKIP\n", 0));
	EXPECT_STREQ("1 2 planned 3, reported 1, status 139\n",
		     judge("1..3\nok 1 a\n", 139));
	EXPECT_STREQ("1 1 bad exit, status 1\n", judge("1..1\nok 1 a\n", 1));
	EXPECT_STREQ("0 1 a skipped test is a failure\n",
		     judge("1..1\nok 1 a # SKIP why\n", 0));
}

TEST_HARNESS_MAIN
