// SPDX-License-Identifier: GPL-2.0-only
/* Reports of real recordings. */
#include <sys/stat.h>

#include "selftests/lib/harness.h"
#include "selftests/tools/views.h"

/* Runs the program "workers", or a copy, with these arguments of "run". */
#define record(request, ...)                                           \
	finish_recording(xtracectl_start("run", "--backend", "ptrace", \
					 __VA_ARGS__),                 \
			 request)

static void finish_recording(struct process *tracer, const char *request)
{
	process_expect(tracer, "ready");
	process_ask(tracer, request);
	checked_output(process_finish(tracer));
}

static json_t *report(void)
{
	return xtracectl_json("report", "--json");
}

TEST(a_stripped_program_is_named_afterwards)
{
	const char *program = target_path("workers"), *id;
	json_t *unnamed;

	checked_output(run_command("strip", "-o", "stripped", program));
	record("calls 7", "--", "./stripped");
	unnamed = json_array_get(json_object_get(report(), "functions"), 0);
	EXPECT_CONTAINS(json_string_at(unnamed, "name"), "0x");
	EXPECT_EQ(7, json_int_at(unnamed, "calls"));

	id = strstr(checked_output(run_command("readelf", "-n", program)),
		    "Build ID: ");
	ASSERT_NE(NULL, id);
	id = strtok(strf("%s", id + strlen("Build ID: ")), "\n");
	checked_output(
		run_command("mkdir", "-p", strf("debug/.build-id/%.2s", id)));
	setenv("XTRACE_DEBUG_DIRS", scratch_path("debug"), 1);
	unlink("stripped");

	/* Another build's file in that place must give no names. */
	checked_output(run_command("cp", target_path("fibers"), "symbols"));
	ASSERT_EQ(0,
		  symlink(scratch_path("symbols"),
			  strf("debug/.build-id/%.2s/%s.debug", id, id + 2)));
	EXPECT_EQ(7, report_calls(report(), json_string_at(unnamed, "name")));

	checked_output(run_command("objcopy", "--only-keep-debug", program,
				   "symbols"));
	EXPECT_EQ(7, report_calls(report(), "work"));
}

TEST(a_trace_needs_no_binary)
{
	json_t *work;

	checked_output(run_command("cp", target_path("workers"), "copy"));
	record("calls 7", "--", "./copy");
	unlink("copy");
	work = report_function(report(), "work");
	EXPECT_EQ(7, json_int_at(work, "calls"));
	EXPECT_CONTAINS(json_string_at(work, "file"), "targets/workers.c");
	EXPECT_GT(json_int_at(work, "line"), 0);
}

TEST(short_calls_are_counted_but_not_stored)
{
	const long long rounds = 20000;
	struct stat status;
	json_t *figures;

	record(strf("mixed %lld", rounds), "--min-duration", "10s", "--",
	       target_path("workers"));
	figures = report();
	EXPECT_EQ(0, json_int_at(figures, "events"));
	EXPECT_EQ(4 * rounds, json_int_at(figures, "hidden_calls"));
	EXPECT_EQ(2 * rounds, report_calls(figures, "work"));
	EXPECT_EQ(rounds, report_calls(figures, "relay"));
	EXPECT_CONTAINS(output_of("report"), "80000 calls under 10.0 s");
	ASSERT_EQ(0, stat("xtrace.data", &status));
	EXPECT_LT(status.st_size, 8192);
}

TEST_HARNESS_MAIN
