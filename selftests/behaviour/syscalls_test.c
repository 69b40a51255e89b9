// SPDX-License-Identifier: GPL-2.0-only
/* A system call that sleeps through attach and detach notices neither. */
#include "ctl/util/clock.h"
#include "selftests/behaviour/tripwire.h"
#include "selftests/lib/detoured.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

static const char *const restarting[] = {
	"read",	       "poll",	      "ppoll", "select",     "epoll_wait",
	"epoll_pwait", "futex",	      "wait",  "sigsuspend", "sigtimedwait",
	"nanosleep",   "small_write", NULL,
};

/* These have moved some data already, or have a deadline that nothing can restore. */
static const char *const unstoppable[] = { "timed_recv",   "recv_all",
					   "large_write",  "large_send",
					   "large_writev", "large_sendmsg",
					   "sendfile",	   NULL };

/* A stop makes the kernel forget when these were to end. */
static const char *const timed[] = { "epoll_wait", "sigtimedwait", "timed_recv",
				     NULL };

struct sleepers {
	struct process *targets[ARRAY_SIZE(restarting)];
	const char *pids[ARRAY_SIZE(restarting)];
	pid_t tids[ARRAY_SIZE(restarting)];
};

/* Returns the thread that sleeps. */
static pid_t await_sleep(struct process *target)
{
	pid_t tid = (pid_t)answer(target);

	WAIT_UNTIL(blocked_call(tid) >= 0);
	process_ask(target, "");
	return tid;
}

static struct process *start_sleeper(const char *call, const char *threads)
{
	struct process *target = served_start("blocker", call, threads);

	await_sleep(target);
	return target;
}

static long times_asleep(pid_t tid)
{
	return status_number(tid, "voluntary_ctxt_switches");
}

static void wake(struct process *target)
{
	process_send(target, "");
	process_expect(target, "ok");
	if (process_wait(target))
		process_fail(target, "failed");
}

static struct sleepers start_sleepers(const char *const calls[],
				      const char *threads)
{
	struct sleepers all = {};

	for (size_t i = 0; calls[i]; i++) {
		all.targets[i] = served_start("blocker", calls[i], threads);
		all.tids[i] = await_sleep(all.targets[i]);
		all.pids[i] = strf("%d", all.targets[i]->pid);
	}
	return all;
}

static struct process *attach_to_all(const struct sleepers *all)
{
	return attach_await(xtracectl_start_argv(
		argv_join(ARGV("attach", "--backend", test_backend(), "-f",
			       "block", "--buffer-size", "64K"),
			  all->pids)));
}

static void sleep_through_attachment(struct __test_metadata *_metadata,
				     const char *const calls[],
				     const char *threads)
{
	struct sleepers all = start_sleepers(calls, threads);

	ASSERT_EQ(0, attach_stop(attach_to_all(&all)));
	for (size_t i = 0; calls[i]; i++) {
		EXPECT_TRUE(is_restored(all.targets[i]->pid));
		wake(all.targets[i]);
	}
}

TEST(calls_of_a_lone_thread_restart)
{
	sleep_through_attachment(_metadata, restarting, NULL);
}

TEST(calls_among_other_threads_restart)
{
	sleep_through_attachment(_metadata, restarting, "first");
}

TEST(transfers_among_other_threads_stay_whole)
{
	sleep_through_attachment(_metadata, unstoppable, "first");
}

TEST(timed_waits_among_other_threads_are_not_even_woken)
{
	struct sleepers all = start_sleepers(timed, "first");
	long before[ARRAY_SIZE(timed)];

	for (size_t i = 0; timed[i]; i++)
		before[i] = times_asleep(all.tids[i]);
	ASSERT_EQ(0, attach_stop(attach_to_all(&all)));
	for (size_t i = 0; timed[i]; i++) {
		EXPECT_EQ(before[i], times_asleep(all.tids[i]));
		EXPECT_TRUE(is_restored(all.targets[i]->pid));
		wake(all.targets[i]);
	}
}

TEST(a_change_does_not_wake_a_lone_threads_timed_wait)
{
	struct process *target = start_sleeper("epoll_wait", NULL);
	struct process *tracer = attach_start(target->pid, "-f", "main");
	size_t patched = changed_text_bytes(target->pid);
	long before;

	WAIT_UNTIL(blocked_call(target->pid) >= 0);
	before = times_asleep(target->pid);
	ASSERT_EQ(0, xtracectl("set", strf("%d", target->pid), "-f", "main",
			       "-f", "block")
			     ->status);
	EXPECT_LT(patched, changed_text_bytes(target->pid));
	EXPECT_EQ(before, times_asleep(target->pid));
	detach_cleanly(tracer, target->pid);
	wake(target);
}

/* The kernel drops no such signal while the first thread is under ptrace. */
TEST(an_ignored_signal_interrupts_no_call)
{
	step_by_writes();
	for (size_t i = 0; timed[i]; i++) {
		struct process *target =
			served_start("blocker", timed[i], "first");

		await_sleep(target);
		ASSERT_EQ(
			0,
			attach_and_kill(target->pid, PESTER_TARGET, 0)->status);
		wake(target);
	}
}

/* The argument at @index of the call that it sleeps in. */
static u64 blocked_argument(pid_t pid, int index)
{
	u64 value = 0;
	char *at;

	WAIT_UNTIL(blocked_call(pid) >= 0);
	at = strchr(file_read(strf("/proc/%d/syscall", pid), NULL), ' ');
	while (index-- >= 0)
		value = strtoull(at, &at, 16);
	return value;
}

static u64 epoll_timeout_ns(pid_t pid)
{
	return blocked_argument(pid, 3) * NSEC_PER_MSEC;
}

static u64 sigtimedwait_timeout_ns(pid_t pid)
{
	long time[2];

	remote_read(pid, blocked_argument(pid, 2), time, sizeof(time));
	return time[0] * NSEC_PER_SEC + time[1];
}

/* Whenever it goes back to sleep, it asks for what is left of its hour. */
static void check_deadline(struct __test_metadata *_metadata, const char *call,
			   u64 (*timeout_ns)(pid_t pid))
{
	const u64 hour = 3600 * NSEC_PER_SEC, slack = 10 * NSEC_PER_MSEC;
	u64 start = now_ns(), asleep, slept;
	struct process *target = start_sleeper(call, NULL), *tracer;

	asleep = now_ns();
	usleep(3 * slack / NSEC_PER_USEC);
	tracer = attach_start(target->pid);
	slept = now_ns() - asleep;
	detach_cleanly(tracer, target->pid);
	if (test_backend_is("ptrace")) {
		u64 left = timeout_ns(target->pid);

		EXPECT_GE(hour - slept + slack, left);
		EXPECT_LE(hour - (now_ns() - start), left);
	} else {
		EXPECT_EQ(hour, timeout_ns(target->pid));
	}
	wake(target);
}

TEST(a_lone_threads_timeout_keeps_its_deadline)
{
	check_deadline(_metadata, "epoll_wait", epoll_timeout_ns);
	check_deadline(_metadata, "sigtimedwait", sigtimedwait_timeout_ns);
}

TEST(an_opened_library_is_patched_beside_a_transfer)
{
	struct process *target = served_start("blocker", "large_write", "first",
					      target_path("libplugin.so"));
	struct process *tracer;

	await_sleep(target);
	tracer = attach_start(target->pid, "--object", "*libplugin.so");
	EXPECT_NE(0, changed_text_bytes(target->pid));
	detach_cleanly(tracer, target->pid);
	wake(target);
}

TEST(a_lone_threads_transfer_stays_whole)
{
	struct process *targets[ARRAY_SIZE(unstoppable)];
	struct process *tracers[ARRAY_SIZE(unstoppable)];

	for (size_t i = 0; unstoppable[i]; i++) {
		targets[i] = start_sleeper(unstoppable[i], NULL);
		tracers[i] = attach_spawn(targets[i]->pid, "-d", "1ms", "-o",
					  unstoppable[i]);
	}
	for (size_t i = 0; unstoppable[i]; i++) {
		if (test_backend_is("ptrace"))
			expect_refusal(tracers[i], "a stop would cut short");
		else
			EXPECT_EQ(0, process_wait(tracers[i]));
		wake(targets[i]);
	}
}

/* Between its copies it runs some code of its own, where ptrace can catch it. */
static void copy_through_attachments(struct __test_metadata *_metadata,
				     const char *program)
{
	struct process *target = served_start(program);

	ask(target, "start_copying", 0);
	/* Where copies are very slow, it is refused until it can be caught. */
	for (long i = 0; i < (test_runs_at_full_speed() ? 4 : 1); i++)
		WAIT_UNTIL(!process_wait(attach_spawn(target->pid, "-d", "1ms",
						      "-f", "copy",
						      "--buffer-size", "64K")));
	ask_later(target, "count_short", 0);
	EXPECT_LT(0, answer(target));
	EXPECT_EQ(0, answer(target));
	EXPECT_EQ(0, process_wait(target));
}

TEST(long_copies_stay_whole)
{
	copy_through_attachments(_metadata, "streamer");
	if (XTRACE_HAS_DETOURS)
		copy_through_attachments(_metadata, "plain/streamer");
}

TEST(calls_that_end_while_attached_return_through_the_sled)
{
	struct sleepers all = start_sleepers(restarting, NULL);
	struct process *tracer = attach_to_all(&all);
	size_t count = ARRAY_SIZE(restarting) - 1;

	for (size_t i = 0; i < count; i++)
		wake(all.targets[i]);
	ASSERT_EQ(0, process_wait(tracer));
	EXPECT_EQ(count, trace_load_whole("xtrace.data")->orphans);
}

TEST_HARNESS_MAIN
