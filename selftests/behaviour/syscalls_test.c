// SPDX-License-Identifier: GPL-2.0-only
/* A system call that sleeps through attach and detach notices neither. */
#include "selftests/behaviour/tripwire.h"
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

static const char *const restarting[] = {
	"read",	       "poll",	       "ppoll",	    "select",
	"epoll_wait",  "epoll_pwait",  "futex",	    "wait",
	"sigsuspend",  "sigtimedwait", "nanosleep", "timed_recv",
	"small_write", NULL,
};

/* These have moved some data already, which a stop would make them return. */
static const char *const transferring[] = {
	"recv_all",	 "large_write", "large_send", "large_writev",
	"large_sendmsg", "sendfile",	NULL
};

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
	sleep_through_attachment(_metadata, transferring, "first");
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

/* The kernel drops no such signal for a thread under ptrace, and wakes another. */
static void sleep_through_ignored_signals(struct __test_metadata *_metadata,
					  const char *const calls[])
{
	step_by_writes();
	for (size_t i = 0; calls[i]; i++) {
		struct process *target =
			served_start("blocker", calls[i], "second");
		pid_t tid = await_sleep(target);
		long before = times_asleep(tid);

		ASSERT_EQ(
			0,
			attach_and_kill(target->pid, PESTER_TARGET, 0)->status);
		if (test_backend_is("ptrace"))
			EXPECT_LT(before, times_asleep(tid));
		wake(target);
	}
}

TEST(timed_waits_that_an_ignored_signal_wakes_go_on)
{
	sleep_through_ignored_signals(_metadata, timed);
}

TEST(transfers_that_an_ignored_signal_wakes_are_finished)
{
	sleep_through_ignored_signals(_metadata, transferring);
}

TEST(a_transfer_that_was_woken_can_be_cancelled)
{
	struct process *target = served_start("canceller");
	pid_t tid = (pid_t)ask(target, "start_writer", 0);

	WAIT_UNTIL(blocked_call(tid) >= 0);
	step_by_writes();
	ASSERT_EQ(0, attach_and_kill(target->pid, PESTER_TARGET, 0)->status);
	WAIT_UNTIL(blocked_call(tid) >= 0);
	EXPECT_EQ(1, ask(target, "cancel_and_count_destructors", 0));
	EXPECT_EQ(0, process_wait(target));
}

/* The thread could wake at any time, and unload the library. */
TEST(no_opened_library_is_written_beside_a_transfer)
{
	struct process *target = served_start("blocker", "large_write", "first",
					      target_path("libplugin.so"));
	struct process *tracer;

	await_sleep(target);
	tracer = attach_spawn(target->pid, "-d", "1ms");
	if (test_backend_is("ptrace"))
		expect_refusal(tracer, "libplugin.so in process");
	else
		EXPECT_EQ(0, process_wait(tracer));
	EXPECT_TRUE(is_restored(target->pid));
	EXPECT_EQ(0, process_wait(attach_spawn(target->pid, "-d", "1ms",
					       "--object", "*blocker")));
	wake(target);
}

TEST(a_timed_wait_is_stopped_for_an_opened_library)
{
	struct process *target = served_start("blocker", "epoll_wait", "first",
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
	struct process *targets[ARRAY_SIZE(transferring)];
	struct process *tracers[ARRAY_SIZE(transferring)];

	for (size_t i = 0; transferring[i]; i++) {
		targets[i] = start_sleeper(transferring[i], NULL);
		tracers[i] = attach_spawn(targets[i]->pid, "-d", "1ms", "-o",
					  transferring[i]);
	}
	for (size_t i = 0; transferring[i]; i++) {
		if (test_backend_is("ptrace"))
			expect_refusal(tracers[i], "a stop would cut short");
		else
			EXPECT_EQ(0, process_wait(tracers[i]));
		wake(targets[i]);
	}
}

static void broadcast_through_attachments(struct __test_metadata *_metadata,
					  const char *call)
{
	struct process *target = served_start("broadcaster", call);
	long nr_short;

	/* It is refused if the reader is late. */
	for (int i = 0; i < (getenv("XTRACE_MODULE") ? 2 : 10); i++)
		WAIT_UNTIL(!process_wait(attach_spawn(target->pid, "-d", "1ms",
						      "--buffer-size", "64K")));
	process_send(target, "");
	nr_short = answer(target);
	EXPECT_EQ(0, process_wait(target));
#ifdef __aarch64__
	if (test_backend_is("ptrace"))
		return;
#endif
	EXPECT_EQ(0, nr_short);
}

TEST(a_running_write_goes_on_to_its_own_descriptor)
{
	broadcast_through_attachments(_metadata, "write");
}

TEST(a_running_send_goes_on_to_its_own_descriptor)
{
	broadcast_through_attachments(_metadata, "send");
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
