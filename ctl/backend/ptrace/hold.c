// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "ctl/backend/ptrace/hold.h"
#include "ctl/backend/ptrace/transfer.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

/* After this long, look at what keeps a thread from stopping. */
#define SLOW_STOP    NSEC_PER_MSEC
#define STOP_TIMEOUT (5 * NSEC_PER_SEC)
/* How long to wait for the end of a transfer. */
#define TRANSFER_TIMEOUT (250 * NSEC_PER_MSEC)

static int interrupt(struct hold *hold, struct thread *thread)
{
	int err;

	if (!hold->since)
		hold->since = now_ns();
	err = thread_interrupt(thread);
	if (err)
		hold->refused = thread->tid;
	return err;
}

static struct thread *find_thread(struct hold *hold, pid_t tid)
{
	struct thread *thread = map_get(&hold->by_tid, tid);

	if (thread)
		return thread;
	thread = xmalloc(sizeof(*thread));
	*thread = (struct thread){ .process = hold->process,
				   .tid = tid,
				   .restarted = NO_CALL };
	map_put(&hold->by_tid, tid, thread);
	vec_push(&hold->threads, thread);
	return thread;
}

/* A listing can skip live threads while others exit. */
static bool listing_is_whole(const struct process *process, size_t count)
{
	struct stat tasks;

	return fstatat(process->dir, "task", &tasks, 0) ||
	       tasks.st_nlink <= count + 2;
}

static bool must_sleep_on(struct thread *thread)
{
	if (!thread_read_call(thread, &thread->asleep_in))
		thread->asleep_in = NO_CALL;
	return transfer_can_end_short(thread, &thread->asleep_in) &&
	       thread_run_state(thread) == 'S';
}

/* Returns 1 if there may be threads that it has not seen. */
static int interrupt_all(struct hold *hold)
{
	bool again = false;
	size_t count;
	pid_t *tids;
	int err;

	err = process_threads(hold->process, &tids, &count);
	if (err)
		return err;
	for (size_t i = 0; i < count; i++)
		find_thread(hold, tids[i]);
	free(tids);

	/*
	 * An ignored signal is not dropped while the leader is traced, and would
	 * wake another thread. So the leader stops last, and goes on first.
	 */
	for (size_t i = hold->threads.count; i-- && !err;) {
		struct thread *thread = hold->threads.items[i];

		if (thread->state != THREAD_SPARED || must_sleep_on(thread))
			continue;
		err = interrupt(hold, thread);
		again = true;
	}
	return err ?: again || !listing_is_whole(hold->process, count);
}

static bool has_come_to_rest(struct thread *thread, bool slow)
{
	if (thread->state == THREAD_STOPPING)
		thread_settle(thread);
	if (thread->state != THREAD_STOPPING)
		return true;
	if (!slow)
		return false;
	/* A dead leader is not reported while other threads live. */
	if (thread_is_dead(thread))
		thread->state = THREAD_GONE;
	return thread->state == THREAD_GONE || thread_is_stuck(thread);
}

static int await_stops(struct hold *hold)
{
	for (u64 start = now_ns();; nap_since(start)) {
		u64 waited = now_ns() - start;
		bool all = true;

		vec_for_each(thread, &hold->threads)
			all &= has_come_to_rest(*thread, waited > SLOW_STOP);
		if (all)
			return 0;
		if (waited > STOP_TIMEOUT)
			return -ETIMEDOUT;
	}
}

int hold_take(struct hold *hold)
{
	int again, err;

	do {
		if (process_memory_is_gone(hold->process))
			return -ESRCH;
		again = interrupt_all(hold);
		/* Also after a refusal: interrupted calls need their repair. */
		err = await_stops(hold);
	} while (again > 0 && !err);

	if (process_memory_is_gone(hold->process))
		return -ESRCH;
	return again < 0 ? again : err;
}

bool hold_is_tight(const struct hold *hold)
{
	vec_for_each(thread, &hold->threads)
		if ((*thread)->state == THREAD_SPARED)
			return false;
	return true;
}

static bool has_usable_thread(const struct hold *hold)
{
	vec_for_each(thread, &hold->threads)
		if (thread_can_run_code(*thread))
			return true;
	return false;
}

int hold_need_thread(struct hold *hold)
{
	u64 start = now_ns();
	int err = 0;

	while (!err && !has_usable_thread(hold)) {
		u64 waited = now_ns() - start;

		if (waited > TRANSFER_TIMEOUT && !hold_is_tight(hold))
			return -EINPROGRESS;
		if (waited > STOP_TIMEOUT)
			return -ETIMEDOUT;
		nap_since(start);
		err = hold_take(hold);
	}
	return err;
}

void hold_forget(struct hold *hold)
{
	map_release(&hold->by_tid, free);
	vec_free(&hold->threads);
	hold->since = 0;
}

u64 hold_release(struct hold *hold)
{
	u64 since = hold->since;

	vec_for_each(thread, &hold->threads) {
		if ((*thread)->state == THREAD_STOPPING)
			thread_settle(*thread);
		thread_detach(*thread);
	}
	hold_forget(hold);
	return since ? now_ns() - since : 0;
}

static int explain_refusal(const struct hold *hold)
{
	const struct process *process = hold->process;
	struct thread thread = { .process = process, .tid = hold->refused };
	int tracer = (int)thread_status(&thread, "TracerPid");
	char path[32], *name;

	if (!tracer)
		return fail(
			-EPERM,
			"cannot stop process %d (%s): ptrace is denied, by a security policy or because a debugger outside this pid namespace holds it; use the kernel module (--backend kmod)",
			process->pid, process->comm);

	snprintf(path, sizeof(path), "/proc/%d/comm", tracer);
	name = proc_read_file(AT_FDCWD, path) ?: xstrdup("a debugger");
	name[strcspn(name, "\n")] = '\0';
	log_message(
		LOG_LEVEL_ERROR,
		"cannot stop process %d (%s): %s (pid %d) holds it with ptrace; detach that first, or use the kernel module (--backend kmod)",
		process->pid, process->comm, name, tracer);
	free(name);
	return -EBUSY;
}

int hold_explain(const struct hold *hold, int err)
{
	const struct process *process = hold->process;

	if (!err || err == -ESRCH)
		return err;
	if (err == -EPERM)
		return explain_refusal(hold);
	if (err == -EINPROGRESS)
		return fail(
			err,
			"cannot stop process %d (%s): it sleeps in a transfer of data, which a stop would cut short; try again, or use the kernel module (--backend kmod)",
			process->pid, process->comm);
	return fail(
		err, "cannot stop process %d (%s): %s", process->pid,
		process->comm,
		err == -ETIMEDOUT ?
			"it is frozen, or stuck in the kernel; try again when it runs" :
			strerror(-err));
}
