// SPDX-License-Identifier: GPL-2.0-only
/* Sleds and names come from the file that is mapped, whatever became of it. */
#include <sys/stat.h>

#include "selftests/behaviour/transcript.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/samples.h"

#define TWICE CALL("twice", CALL("leaf", "") CALL("leaf", ""))

static char *trace_twice(struct process *target, struct process *tracer)
{
	if (ask(target, "twice", 5) != 14)
		fail_test("twice() went wrong");
	return transcript_after(tracer, target->pid);
}

#define attach_to_twice(target, ...) \
	trace_twice(target, attach_start((target)->pid, ##__VA_ARGS__))

static const char *object_of(const char *function)
{
	return json_string_at(
		report_function(xtracectl_json("report", "--json"), function),
		"object");
}

TEST(a_deleted_program)
{
	struct process *target = copy_start(sample_copy("calls-clang19", "a"));

	ASSERT_EQ(0, unlink("a"));
	EXPECT_STREQ(TWICE, attach_to_twice(target));
	EXPECT_STREQ(scratch_path("a"), object_of("leaf"));
}

TEST(a_replaced_program)
{
	struct process *target = copy_start(sample_copy("calls-clang19", "a"));

	ASSERT_EQ(0, rename(sample_copy("shop-clang19", "b"), "a"));
	EXPECT_STREQ(TWICE, attach_to_twice(target));
}

/* Only root can open a library that has lost its name. */
TEST(a_replaced_library)
{
	struct process *target, *tracer;

	sample_copy("calls-clang19.so", "calls-clang19.so");
	target = copy_start(sample_copy("calls-clang19-shared", "a"));
	ASSERT_EQ(0, rename(sample_copy("shop-clang19.so", "b"),
			    "calls-clang19.so"));
	tracer = attach_spawn(target->pid);
	if (!geteuid()) {
		EXPECT_STREQ(TWICE, trace_twice(target, attach_await(tracer)));
		return;
	}
	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err,
			"(deleted), so it is not traced; root can");
}

TEST(an_odd_path)
{
	const char *name = "caf\xc3\xa9 \"au\" 'lait'\n\033[2J;";
	struct process *target = copy_start(sample_copy("calls-clang19", name));
	struct process *tracer = attach_start(target->pid);

	ask(target, "twice", 5);
	EXPECT_EQ(0, attach_stop(tracer));
	EXPECT_STREQ(TWICE, transcript_of(target->pid));
	EXPECT_EQ(NULL, strchr(tracer->out, '\033'));
	EXPECT_EQ(NULL, strchr(tracer->err, '\033'));
	EXPECT_STREQ(scratch_path(name), object_of("leaf"));
}

/* Splits a sample into "a" and "symbols". */
static struct process *start_stripped(const char *sample)
{
	must_run("objcopy", "--only-keep-debug", sample_path(sample),
		 "symbols");
	must_run("objcopy", "--strip-all", "--add-gnu-debuglink=symbols",
		 sample_path(sample), "a");
	return copy_start("a");
}

TEST(a_debug_file_beside_the_program)
{
	struct process *target = start_stripped("calls-clang19-noid");

	EXPECT_STREQ("enter twice (n=5)\nexit  twice = 14\n",
		     attach_to_twice(target, "-f", "twice", "--args"));
}

TEST(a_stripped_program_is_named_afterwards)
{
	struct process *target = start_stripped("calls-clang19");
	struct copy copy = copy_load("calls-clang19");
	unsigned long leaf = copy_follow(&copy, &copy.table[0].function);

	ASSERT_EQ(0, rename("symbols", "elsewhere"));
	EXPECT_CONTAINS(attach_to_twice(target),
			strf("\nenter a+%#lx\n", leaf));

	must_run("install", "-D", "elsewhere",
		 debug_file_path("debug", "calls-clang19"));
	setenv("XTRACE_DEBUG_DIRS", "debug", 1);
	ASSERT_EQ(0, unlink("a"));
	EXPECT_STREQ(TWICE, transcript_of(target->pid));
}

static void expect_refusal(struct __test_metadata *_metadata,
			   struct process *target, const char *message)
{
	size_t mappings = count_mappings(target->pid, "");
	struct process *tracer = attach_spawn(target->pid);

	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err, message);
	EXPECT_EQ(NULL, strstr(tracer->err, "as root"));
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_EQ(mappings, count_mappings(target->pid, ""));
	EXPECT_EQ(0, process_wait(target));
}

TEST(a_table_that_points_at_data)
{
	struct copy copy = copy_load("calls-clang19");

	copy_point(&copy, &copy.table[1].sled,
		   copy_section(&copy, ".data")->sh_addr);
	expect_refusal(_metadata, copy_start(copy_save(&copy, "a")),
		       "is outside the executable segments");
}

TEST(a_table_that_points_at_other_code)
{
	struct copy copy = copy_load("calls-clang19");
	unsigned long start = ((ElfW(Ehdr) *)copy.bytes)->e_entry;

	copy.table_header->sh_size = sizeof(*copy.table);
	copy_point(&copy, &copy.table[0].sled, start);
	expect_refusal(_metadata, copy_start(copy_save(&copy, "a")),
		       "none of its entries leads to a sled");
}

TEST(sleds_in_a_shared_mapping)
{
	struct process *target = sample_start("sharer-clang19"), *tracer;

	ASSERT_EQ(0, ask(target, "share_work", 0));
	tracer = attach_spawn(target->pid);
	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err, "not in a private, executable mapping");
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_EQ(2, ask(target, "work", 1));
}

TEST(a_hundred_thousand_functions)
{
	struct process *target = sample_start("crowd-clang19-nodebug");
	struct process *tracer = attach_start(target->pid);
	long step = test_runs_at_full_speed() ? 1 : 100;
	struct seen_trace *trace;

	EXPECT_CONTAINS(tracer->err, "tracing 100000 functions");
	EXPECT_EQ(100000 / step, ask(target, "call_every", step));
	detach_cleanly(tracer, target->pid);
	trace = trace_load_whole("xtrace.data");
	ASSERT_EQ(100000 / step, count_calls(trace, NULL, CALL_RETURNED));
	for (long i = 0; i < 100000 / step; i++)
		ASSERT_STREQ(strf("member_%ld", 99999 - i * step),
			     trace->calls.items[i].function);
}

TEST_HARNESS_MAIN
