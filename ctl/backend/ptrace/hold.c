// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>

#include "ctl/backend/ptrace/hold.h"
#include "ctl/backend/ptrace/syscalls.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

/* After this long, look at what keeps a thread from stopping. */
#define SLOW_STOP    NSEC_PER_MSEC
#define STOP_TIMEOUT (5 * NSEC_PER_SEC)
/* How long to wait for the end of a transfer. */
#define TRANSFER_TIMEOUT (250 * NSEC_PER_MSEC)

static int interrupt(struct hold *hold, struct thread *thread)
{
	if (!hold->since)
		hold->since = now_ns();
	return thread_interrupt(thread);
}

static struct thread *find_thread(struct hold *hold, pid_t tid)
{
	struct thread *thread = map_get(&hold->by_tid, tid);

	if (thread)
		return thread;
	thread = xmalloc(sizeof(*thread));
	*thread = (struct thread){ .process = hold->process,
				   .tid = tid,
				   .asleep_in = NO_CALL,
				   .restarted = NO_CALL };
	seccomp_examine(thread);
	map_put(&hold->by_tid, tid, thread);
	vec_push(&hold->threads, thread);
	return thread;
}

/* Even a stop can lead to a call that a filter forbids. */
static bool must_not_stop(const struct thread *thread)
{
	return thread->confinement == CONFINED_OBSCURELY &&
	       thread->state == THREAD_SPARED && !thread_is_dead(thread);
}

/* A listing can skip live threads while others exit. */
static bool listing_is_whole(const struct process *process, size_t count)
{
	struct stat tasks;

	return fstatat(process->dir, "task", &tasks, 0) ||
	       tasks.st_nlink <= count + 2;
}

static enum stop_cost cost_of_stop(const struct thread *thread)
{
	const struct system_call *call = &thread->asleep_in;

	if (transfer_can_end_short(thread, call))
		return COSTS_DATA;
	/* A socket's timeout cannot be read from outside. */
	if (syscall_loses_deadline(call) ||
	    (syscall_waits_for_socket(call->number) &&
	     S_ISSOCK(thread_stat_file(thread, (int)call->args[0]).st_mode)))
		return COSTS_DEADLINE;
	/* It would end with EINTR, which is no better. */
	if (result_erases_argument &&
	    lookalike_is_always_possible(call->number))
		return COSTS_DEADLINE;
	return COSTS_NOTHING;
}

/* Returns false if it is in no call, and then keeps what we last saw. */
static bool look_at(struct thread *thread)
{
	struct call_counts counts = {};
	struct system_call call;

	if (result_erases_argument)
		counts = thread_count_calls(thread);
	if (!thread_read_call(thread, &call) || call.number < 0)
		return false;
	thread->counts = counts;
	if (!syscall_is_same(&call, &thread->asleep_in)) {
		thread->asleep_in = call;
		thread->cost = cost_of_stop(thread);
	}
	return true;
}

static bool must_sleep_on(struct thread *thread)
{
	if (!look_at(thread) ||
	    thread->cost <= (thread->needed ? COSTS_DEADLINE : COSTS_NOTHING))
		return false;
	if (thread->seized)
		return thread_poll(thread).kind == STOP_NONE;
	return thread_run_state(thread) == 'S';
}

/* Each call is repaired as early as can be, since we may be killed. */
static void settle_earlier(struct hold *hold, size_t *unsettled, size_t end)
{
	for (; *unsettled > end; --*unsettled) {
		struct thread *thread = hold->threads.items[*unsettled - 1];

		if (thread->state == THREAD_STOPPING)
			thread_settle(thread);
		if (thread->state == THREAD_STOPPING &&
		    thread->asleep_in.number >= 0)
			break;
	}
}

/* Returns 1 if there may be threads that it has not seen. */
static int interrupt_all(struct hold *hold)
{
	bool again = false;
	size_t count, unsettled;
	pid_t *tids __free = NULL;
	int err;

	err = process_threads(hold->process, &tids, &count);
	if (err)
		return err;
	for (size_t i = 0; i < count && !err; i++)
		err = must_not_stop(find_thread(hold, tids[i])) ? -EACCES : 0;

	/*
	 * An ignored signal is not dropped while the leader is traced, and wakes
	 * another thread. So the leader comes last and goes on first, and a spared
	 * thread is seized, to come to us for repair.
	 */
	unsettled = hold->threads.count;
	for (size_t i = hold->threads.count; i-- && !err;) {
		struct thread *thread = hold->threads.items[i];

		if (thread->state != THREAD_SPARED)
			continue;
		settle_earlier(hold, &unsettled, i + 1);
		if (must_sleep_on(thread)) {
			err = thread_seize(thread);
		} else {
			err = interrupt(hold, thread);
			again = true;
		}
		if (err)
			hold->refused = thread->tid;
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

/* Returns false if no spared thread is left that has only a deadline to lose. */
static bool need_sleepers(struct hold *hold, size_t count)
{
	size_t found = 0;

	vec_for_each(item, &hold->threads) {
		struct thread *thread = *item;

		if (found < count && thread->state == THREAD_SPARED &&
		    thread->cost == COSTS_DEADLINE && !thread->needed) {
			thread->needed = true;
			found++;
		}
	}
	return found;
}

/* Stop more threads, @count sleepers at a time, until it is @enough. */
static int extend(struct hold *hold, bool (*enough)(const struct hold *hold),
		  size_t count)
{
	u64 start = now_ns();
	int err = 0;

	while (!err && !enough(hold)) {
		u64 waited = now_ns() - start;

		if (waited > STOP_TIMEOUT)
			return -ETIMEDOUT;
		if (!need_sleepers(hold, count)) {
			if (waited > TRANSFER_TIMEOUT && !hold_is_tight(hold))
				return -EINPROGRESS;
			nap_since(start);
		}
		err = hold_take(hold);
	}
	return err;
}

int hold_need_thread(struct hold *hold)
{
	return extend(hold, has_usable_thread, 1);
}

static bool spares_only_transfers(const struct hold *hold)
{
	vec_for_each(thread, &hold->threads)
		if ((*thread)->state == THREAD_SPARED &&
		    (*thread)->cost != COSTS_DATA)
			return false;
	return true;
}

int hold_stop_sleepers(struct hold *hold)
{
	return extend(hold, spares_only_transfers, SIZE_MAX);
}

int hold_tighten(struct hold *hold)
{
	return extend(hold, hold_is_tight, SIZE_MAX);
}

void hold_forget(struct hold *hold)
{
	vec_for_each(thread, &hold->threads)
		filters_release(&(*thread)->filters);
	map_release(&hold->by_tid, free);
	vec_free(&hold->threads);
	hold->since = 0;
}

/* By an ignored signal, perhaps. The worker's end lets go of those that sleep. */
static bool catch_if_woken(struct thread *thread)
{
	return thread->state == THREAD_SPARED && thread->seized &&
	       !must_sleep_on(thread) && !thread_interrupt(thread) &&
	       !thread_await(thread);
}

u64 hold_release(struct hold *hold)
{
	u64 length;

	/* Or another could take the signal, and this one would never stop. */
	vec_for_each(thread, &hold->threads)
		catch_if_woken(*thread);
	vec_for_each(thread, &hold->threads) {
		if ((*thread)->state == THREAD_STOPPING)
			thread_settle(*thread);
		thread_detach(*thread);
	}
	length = hold->since ? now_ns() - hold->since : 0;
	vec_for_each(thread, &hold->threads)
		if (catch_if_woken(*thread))
			thread_detach(*thread);
	hold_forget(hold);
	return length;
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
	fail(-EBUSY,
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
	if (err == -EACCES)
		return fail(
			-EPERM,
			"cannot stop process %d (%s): its seccomp filter might kill it, and only an unfiltered tracer with CAP_SYS_ADMIN can read that; use the kernel module (--backend kmod)",
			process->pid, process->comm);
	if (err == -EINPROGRESS)
		return fail(
			err,
			"cannot stop process %d (%s): it sleeps in a transfer of data, which a stop would cut short; try again, or use the kernel module (--backend kmod)",
			process->pid, process->comm);
	if (err == -ETIMEDOUT)
		return fail(
			err,
			"cannot stop process %d (%s): it is frozen, or stuck in the kernel; try again when it runs",
			process->pid, process->comm);
	return fail(err, "cannot stop process %d (%s): %s", process->pid,
		    process->comm, strerror(-err));
}
