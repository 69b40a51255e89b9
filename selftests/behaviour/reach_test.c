// SPDX-License-Identifier: GPL-2.0-only
/*
 * Text that is larger than a branch can span. The sample's middle is out of the
 * range of any free address; its two ends are not.
 */
#include <sys/personality.h>

#include "selftests/behaviour/transcript.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/samples.h"

#define VISITED 19
#define WITHIN_REACH     \
	CALL("near", "") \
	CALL("high", "") "enter leap\ntail  leap -> high\n" CALL("high", "")

static struct process *start_islands(void)
{
	return sample_start("islands-clang19-spread");
}

static void trace_a_visit(struct __test_metadata *_metadata,
			  struct process *target)
{
	struct process *tracer = attach_start(target->pid);

	EXPECT_EQ(VISITED, ask(target, "visit", 0));
	EXPECT_EQ(0, attach_stop(tracer));
	EXPECT_CONTAINS(tracer->err, "tracing 3 functions");
	EXPECT_CONTAINS(
		tracer->err,
		strf("left 1 function of %s alone, middle: process %d has no room",
		     sample_path("islands-clang19-spread"), target->pid));
	EXPECT_STREQ(WITHIN_REACH, transcript_of(target->pid));
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_EQ(VISITED, ask(target, "visit", 0));
}

TEST(both_ends_are_traced_and_the_middle_is_named)
{
	struct process *target = start_islands();
	size_t arenas;

	trace_a_visit(_metadata, target);
	arenas = count_mappings(target->pid, XTRACE_ARENA_NAME);
	trace_a_visit(_metadata, target);
	EXPECT_EQ(arenas, count_mappings(target->pid, XTRACE_ARENA_NAME));
}

/* Then the heap starts right after the text, and an arena lies above it. */
TEST(the_heap_outgrows_an_arena_in_its_way)
{
	struct process *target;

	personality(ADDR_NO_RANDOMIZE);
	target = start_islands();
	trace_a_visit(_metadata, target);
	EXPECT_EQ(2000, ask(target, "allocate", 2000));
	trace_a_visit(_metadata, target);
}

/* A jump on x86-64 reaches past all the room that a heap is given. */
#ifndef __x86_64__
TEST(a_heap_that_others_may_grow_is_spared_unless_forced)
{
	struct process *target, *tracer;

	personality(ADDR_NO_RANDOMIZE);
	target = sample_start("islands-clang19-spread-brk");
	tracer = attach_spawn(target->pid, "-f", "high");
	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err, "alone, high: ");
	EXPECT_CONTAINS(tracer->err, "give --force-sleds");

	tracer = attach_start(target->pid, "-x", "middle", "--force-sleds");
	EXPECT_EQ(VISITED, ask(target, "visit", 0));
	EXPECT_STREQ(WITHIN_REACH, transcript_after(tracer, target->pid));
}
#endif

TEST(functions_within_reach_need_no_warning)
{
	struct process *target = start_islands();
	struct process *tracer = attach_start(target->pid, "-x", "middle");

	EXPECT_EQ(VISITED, ask(target, "visit", 0));
	EXPECT_STREQ(WITHIN_REACH, transcript_after(tracer, target->pid));
	EXPECT_EQ(NULL, strstr(tracer->err, "warning"));
}

TEST(nothing_within_reach_is_refused)
{
	struct process *target = start_islands();
	struct process *tracer = attach_spawn(target->pid, "-f", "middle");

	EXPECT_EQ(1, process_wait(tracer));
	EXPECT_CONTAINS(tracer->err, "is within a branch's range of free");
	EXPECT_NE(0, access("xtrace.data", F_OK));
	EXPECT_EQ(0, changed_text_bytes(target->pid));
	EXPECT_EQ(VISITED, ask(target, "visit", 0));
}

TEST_HARNESS_MAIN
