// SPDX-License-Identifier: GPL-2.0-only
/*
 * What cannot be traced is refused with the cause, and left as it was. Those
 * cases that change the machine's settings are in device/machine_test.c.
 */
#include <sys/resource.h>

#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

static void expect_left_alone(struct __test_metadata *_metadata,
			      struct process *target)
{
	EXPECT_NE(0, access("xtrace.data", F_OK));
	EXPECT_TRUE(is_untouched(target->pid));
	EXPECT_EQ(0, process_wait(target));
}

static void await_exec(struct process *target)
{
	char *link = strf("/proc/%d/exe", target->pid);
	char *own = realpath("/proc/self/exe", NULL);

	WAIT_UNTIL(strcmp(own, realpath(link, NULL) ?: own) != 0 &&
		   blocked_call(target->pid) >= 0);
}

TEST(no_such_process)
{
	/* Above the highest pid_max. */
	expect_refusal(attach_spawn(5000000), "no such process: 5000000");
	EXPECT_NE(0, access("xtrace.data", F_OK));
}

TEST(a_zombie)
{
	struct process *target = served_start("workers");

	kill(target->pid, SIGKILL);
	WAIT_UNTIL(state_of(target->pid) == 'Z');
	expect_refusal(attach_spawn(target->pid), "zombie");
}

TEST(a_process_that_is_not_dumpable)
{
	struct process *target = served_await(
		copy_start_as(plain_user(), ARGV(target_path("confined"))));

	ask(target, "forbid_dumps", 0);
	expect_refusal(attach_spawn_as(plain_user(), target->pid,
				       test_backend()),
		       "not dumpable");
	EXPECT_EQ(10, ask(target, "calls", 10));
}

#ifdef __LP64__
#ifdef __aarch64__
#define TOO_NARROW \
	"it runs 32-bit ARM code, and this tracer is built for AArch64"
#else
#define TOO_NARROW "it is a 32-bit process, and this tracer is 64-bit"
#endif

TEST(a_32_bit_process)
{
	struct process *target = target_start("idle32");

	await_exec(target);
	expect_refusal(attach_spawn(target->pid), TOO_NARROW);
	expect_left_alone(_metadata, target);
}
#endif

TEST(a_program_without_sleds_or_unwind_tables)
{
	struct process *target = target_start("tableless"), *tracer;

	await_exec(target);
	tracer = attach_spawn(target->pid);
	expect_refusal(tracer, "no sleds");
	EXPECT_CONTAINS(tracer->err, "xtracectl flags");
	expect_left_alone(_metadata, target);
}

TEST(one_bad_pid_among_several)
{
	struct process *target = served_start("workers");

	expect_refusal(attach_spawn(5000000, strf("%d", target->pid)),
		       "no such process");
	EXPECT_TRUE(is_restored(target->pid));
	EXPECT_NE(0, access("xtrace.data", F_OK));
	expect_traceable(target, test_backend());
}

TEST(a_second_tracer_is_told_of_the_first)
{
	struct process *target = served_start("workers");
	struct process *first = attach_start(target->pid);
	char *holder = strf("already traced by process %d", first->pid);

	ask(target, "calls", 5);
	expect_refusal(attach_spawn(target->pid, "-o", "second"), holder);
	expect_refusal(xtracectl("attach", "--backend", "ptrace", "-o",
				 "second", strf("%d", target->pid)),
		       holder);
	ask(target, "calls", 5);
	detach_cleanly(first, target->pid);
	EXPECT_EQ(10, count_calls(trace_load_whole("xtrace.data"), "work",
				  CALL_RETURNED));
}

static void trace_by_thread_id(struct __test_metadata *_metadata,
			       bool leader_exits)
{
	struct process *target = served_start("confined"), *tracer;
	pid_t tid = (pid_t)ask(target, "hand_over", leader_exits);
	struct seen_trace *trace;

	WAIT_UNTIL(state_of(target->pid) == (leader_exits ? 'Z' : 'S'));
	tracer = attach_start(tid);
	EXPECT_CONTAINS(tracer->err, strf("in process %d ", target->pid));
	expect_refusal(attach_spawn(target->pid, "-o", "second"),
		       "already traced");
	ask(target, "calls", 10);
	detach_cleanly(tracer, tid);

	trace = trace_load_whole("xtrace.data");
	ASSERT_EQ(10, count_entries(trace, "work", target->pid));
	EXPECT_EQ(tid, trace->events.items[0].tid);
	EXPECT_TRUE(is_restored(tid));
	EXPECT_EQ(0, process_wait(target));
}

TEST(a_thread_id_stands_for_its_process)
{
	trace_by_thread_id(_metadata, false);
}

TEST(a_process_whose_first_thread_has_ended_is_no_zombie)
{
	trace_by_thread_id(_metadata, true);
}

TEST(a_failure_to_write_is_told_once)
{
	struct process *target = served_start("workers");
	struct process *tracer = attach_start(target->pid);
	const char *told;

	ASSERT_EQ(0, prlimit(tracer->pid, RLIMIT_FSIZE,
			     &(struct rlimit){ 1, 1 }, NULL));
	WAIT_UNTIL(ask(target, "calls", 10) && !process_alive(tracer));
	EXPECT_EQ(1, process_wait(tracer));
	told = strstr(tracer->err, "cannot write");
	ASSERT_NE(NULL, told);
	EXPECT_EQ(NULL, strstr(told + 1, "cannot write"));
}

TEST_HARNESS_MAIN
