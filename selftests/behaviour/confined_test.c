// SPDX-License-Identifier: GPL-2.0-only
/* Targets that have restricted themselves. */
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "selftests/behaviour/tripwire.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

static struct process *confine(uid_t uid, const char *how, long argument)
{
	struct process *target =
		served_await(copy_start_as(uid, ARGV(target_path("confined"))));

	if (ask(target, how, argument))
		process_fail(target, strf("could not %s", how));
	return target;
}

static void expect_unharmed(struct process *target)
{
	if (ask(target, "calls", 10) != 10 || process_wait(target))
		process_fail(target, "was harmed");
}

static void trace_as(struct __test_metadata *_metadata, uid_t uid,
		     struct process *target)
{
	struct process *tracer =
		attach_await(attach_spawn_as(uid, target->pid, test_backend()));

	ask(target, "calls", 100);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(100, count_calls(trace_load_whole("xtrace.data"), "work",
				   CALL_RETURNED));
}

/* The ptrace backend gets past a filter only by suspending it. */
static void check_filter(struct __test_metadata *_metadata, uid_t uid,
			 long action)
{
	struct process *target = confine(uid, "filter_calls", action);

	if (test_backend_is("kmod") || (!uid && !prctl(PR_GET_SECCOMP))) {
		trace_as(_metadata, uid, target);
		EXPECT_TRUE(is_restored(target->pid));
	} else {
		expect_refusal(attach_spawn_as(uid, target->pid, "ptrace"),
			       "seccomp filter");
		EXPECT_TRUE(is_untouched(target->pid));
	}
	expect_unharmed(target);
}

TEST(a_filter_that_kills)
{
	check_filter(_metadata, geteuid(), SECCOMP_RET_KILL_PROCESS);
}

TEST(a_filter_that_kills_and_a_tracer_without_privilege)
{
	check_filter(_metadata, plain_user(), SECCOMP_RET_KILL_PROCESS);
}

TEST(a_filter_that_traps)
{
	check_filter(_metadata, geteuid(), SECCOMP_RET_TRAP);
}

/* As in a container, where the tracer has the same filter as the target. */
static struct process *run_under_filter(long deadly_call)
{
	return process_finish(target_start(
		"confined", strf("%ld", deadly_call), xtracectl_path(), "run",
		"--backend", test_backend(), "--", target_path("starter"),
		"exit", "7"));
}

TEST(a_filter_that_the_tracer_shares)
{
	struct process *tracer;

	EXPECT_EQ(7, run_under_filter(SYS_reboot)->status);
	EXPECT_EQ(5, count_entries(trace_load_whole("xtrace.data"), "work",
				   ANY_PID));

	tracer = run_under_filter(SYS_munlock);
	if (test_backend_is("ptrace"))
		expect_refusal(tracer, "seccomp filter");
	else
		EXPECT_EQ(7, tracer->status);
}

TEST(a_filter_that_comes_while_attached)
{
	struct process *target = confine(plain_user(), "calls", 0);
	struct process *tracer = attach_await(
		attach_spawn_as(plain_user(), target->pid, test_backend()));

	ask(target, "filter_calls", SECCOMP_RET_KILL_PROCESS);
	detach_cleanly(tracer, target->pid);
	if (test_backend_is("ptrace"))
		EXPECT_CONTAINS(tracer->err, "keeps its idle rings");
	expect_unharmed(target);
}

/* A filter is suspended only for as long as its suspender lives. */
TEST(a_filter_that_kills_and_a_tracer_that_is_killed)
{
	struct process *target = confine(geteuid(), "calls", 0);
	long steps = count_steps(target->pid);

	for_each_step(step, steps)
	{
		target = confine(geteuid(), "filter_calls",
				 SECCOMP_RET_KILL_PROCESS);
		attach_and_kill(target->pid, KILL_TRACER, step);
		EXPECT_TRUE(is_restored(target->pid));
		expect_unharmed(target);
	}
}

TEST_BOTH_PROTOCOLS(memory_that_may_not_become_executable)
{
	struct process *target = confine(geteuid(), "deny_write_execute", 0);

	expect_traceable(target, test_backend());
	expect_unharmed(target);
}

TEST_BOTH_PROTOCOLS(locked_memory_with_a_limit_below_the_rings)
{
	struct process *target = confine(plain_user(), "lock_memory", 64 << 10);
	long locked = status_number(target->pid, "VmLck");

	trace_as(_metadata, plain_user(), target);
	EXPECT_EQ(locked, status_number(target->pid, "VmLck"));
	expect_unharmed(target);
}

/* mlockall() holds the whole address space against the limit. */
TEST(memory_that_is_locked_while_it_is_traced)
{
	struct process *target =
		confine(plain_user(), "limit_locking", 8 << 20);
	struct process *tracer = attach_await(
		attach_spawn_as(plain_user(), target->pid, test_backend()));

	EXPECT_EQ(0, ask(target, "lock_all", 0));
	ask(target, "calls", 100);
	detach_cleanly(tracer, target->pid);
	EXPECT_EQ(100, count_calls(trace_load_whole("xtrace.data"), "work",
				   CALL_RETURNED));
	expect_unharmed(target);
}

TEST(no_descriptor_to_spare)
{
	struct process *target = confine(plain_user(), "use_up_descriptors", 0);

	trace_as(_metadata, plain_user(), target);
	EXPECT_EQ(0, ask(target, "can_open_files", 0));
	expect_unharmed(target);
}

TEST(a_forbidden_cycle_counter)
{
	struct process *target = confine(geteuid(), "forbid_counter", 0);

	expect_refusal(attach_spawn(target->pid), "PR_SET_TSC");
	EXPECT_TRUE(is_untouched(target->pid));
	expect_unharmed(target);
}

TEST_HARNESS_MAIN
