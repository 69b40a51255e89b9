// SPDX-License-Identifier: GPL-2.0-only
#include <sched.h>
#include <sys/ptrace.h>

#include "ctl/backend/ptrace/worker.h"
#include "ctl/util/clock.h"

/* The harness has a struct process of its own. */
#define process child_process
#include "selftests/lib/harness.h"
#undef process

/* To its ptracer, a thread that yields looks like one that waits for a CPU. */
static void stay_runnable(void)
{
	u64 end = now_ns() + WORKER_PATIENCE_NS + NSEC_PER_SEC / 4;

	while (now_ns() < end)
		sched_yield();
	raise(SIGUSR1);
}

static void stay_asleep(void)
{
	pause();
}

static struct stop resume_into(void (*behave)(void))
{
	struct thread thread = { .tid = fork() };
	struct stop stop = { .kind = STOP_GONE };

	if (!thread.tid) {
		alarm(60);
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		raise(SIGSTOP);
		behave();
		_exit(0);
	}
	waitpid(thread.tid, NULL, WUNTRACED);
	if (!process_open(thread.tid, &thread.process)) {
		stop = thread_resume(&thread, PTRACE_CONT, 0);
		process_close(&thread.process);
	}
	kill(thread.tid, SIGKILL);
	waitpid(thread.tid, NULL, 0);
	return stop;
}

TEST(a_runnable_thread_is_waited_for)
{
	struct stop stop = resume_into(stay_runnable);

	EXPECT_EQ(STOP_SIGNAL, stop.kind);
	EXPECT_EQ(SIGUSR1, stop.signal);
}

TEST(a_sleeping_thread_is_given_up)
{
	EXPECT_EQ(STOP_NONE, resume_into(stay_asleep).kind);
}

TEST_HARNESS_MAIN
