// SPDX-License-Identifier: GPL-2.0-only
/* A system call that sleeps through attach and detach notices neither. */
#include "selftests/lib/hazard.h"
#include "selftests/lib/observe.h"

static const char *const restarting[] = {
	"read",	       "poll",	       "ppoll",	    "select",
	"epoll_wait",  "epoll_pwait",  "futex",	    "wait",
	"sigsuspend",  "sigtimedwait", "nanosleep", "timed_recv",
	"small_write", NULL,
};

/* These have moved some data already, which a stop would make them return. */
static const char *const transferring[] = { "recv_all", "large_write",
					    "large_send", "large_writev",
					    NULL };

struct sleepers {
	struct process *targets[ARRAY_SIZE(restarting)];
	const char *pids[ARRAY_SIZE(restarting)];
};

static struct process *start_sleeper(const char *call, const char *threads)
{
	struct process *target = served_start("blocker", call, threads);

	WAIT_UNTIL(blocked_call(target->pid) >= 0);
	process_ask(target, "");
	return target;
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
		all.targets[i] = start_sleeper(calls[i], threads);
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
	sleep_through_attachment(_metadata, restarting, "threads");
}

TEST(transfers_among_other_threads_stay_whole)
{
	sleep_through_attachment(_metadata, transferring, "threads");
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
