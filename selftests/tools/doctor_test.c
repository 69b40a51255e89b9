// SPDX-License-Identifier: GPL-2.0-only
/* "xtracectl doctor" on this machine. */
#include "selftests/lib/harness.h"
#include "selftests/lib/served.h"

static json_t *finding(json_t *result, const char *name)
{
	json_t *check;
	size_t i;

	json_array_foreach(json_object_get(result, "checks"), i, check) {
		if (!strcmp(json_string_at(check, "name"), name))
			return check;
	}
	fail_test("no finding on %s", name);
}

TEST(it_names_the_backend_that_attach_takes)
{
	struct process *target = served_start("workers");
	json_t *result = xtracectl_json("doctor", "--json");
	char *words =
		strf("with the %s backend", json_string_at(result, "backend"));

	EXPECT_STREQ("ok", json_string_at(finding(result, "ptrace"), "status"));
	EXPECT_TRUE(json_is_null(
		json_object_get(finding(result, "ptrace"), "fix")));
	EXPECT_CONTAINS(xtracectl("doctor")->out, words);
	EXPECT_CONTAINS(
		xtracectl("attach", "-d", "1ms", strf("%d", target->pid))->err,
		words);
}

TEST(it_notices_that_rseq_is_switched_off)
{
	json_t *rseq;

	switch_rseq_off();
	rseq = finding(xtracectl_json("doctor", "--json"), "rseq");
	EXPECT_STREQ("warning", json_string_at(rseq, "status"));
	EXPECT_CONTAINS(json_string_at(rseq, "fix"), "GLIBC_TUNABLES");
}

TEST(it_notices_that_ptrace_does_not_work)
{
	struct process *doctor = run_command("env",
					     "ASAN_OPTIONS=detect_leaks=0",
					     "strace", "-f", "-o", "/dev/null",
					     xtracectl_path(), "doctor");

	EXPECT_CONTAINS(doctor->out, "missing  ptrace     cannot ");
	EXPECT_CONTAINS(doctor->out, ") holds it with ptrace\n");
	EXPECT_EQ(strstr(doctor->out, "kmod backend") ? 0 : 1, doctor->status);
}

TEST(an_argument_is_bad_usage)
{
	EXPECT_EQ(2, xtracectl("doctor", "now")->status);
}

TEST_HARNESS_MAIN
