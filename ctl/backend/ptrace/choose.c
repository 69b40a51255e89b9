// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <unistd.h>

#include "ctl/backend/ptrace/choose.h"
#include "ctl/util/clock.h"
#include "ctl/util/parallel.h"

#define THREADS_PER_LOOK 64
/* More threads than this for each CPU. */
#define CROWD		 4
#define SAMPLE_PERIOD_NS (50 * NSEC_PER_USEC)

/* Without perf events, a running thread must keep to its own code for this long. */
#define WATCH_NS (50 * NSEC_PER_MSEC)

#define STAT_FLAGS	 9
#define STAT_USER_TIME	 14
#define STAT_SYSTEM_TIME 15
#define PF_EXITING	 0x4
#define PF_IO_WORKER	 0x10

struct usage {
	u64 sleeps;
	u64 user_ticks;
	u64 system_ticks;
};

struct history {
	/* Its count of sleeps at our last look, and when that began. */
	u64 sleeps;
	u64 looked_ns;
	/* The sleep that we last put it back into. */
	struct sleep resumed;
	/* When it was last seen to sleep, or to spend time in the kernel. */
	struct usage usage;
};

int open_user_mode_event(const struct thread *thread)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(event),
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = SAMPLE_PERIOD_NS,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
	struct f_owner_ex owner = { F_OWNER_TID, thread->tid };
	int signal = thread_idle_signal(thread), fd;

	if (!thread_ignores(thread, signal) ||
	    (thread->status.blocked & SIGNAL_BIT(signal)))
		return -EBUSY;
	fd = (int)syscall(SYS_perf_event_open, &event, thread->tid, -1, -1,
			  PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (!fcntl(fd, F_SETOWN_EX, &owner) && !fcntl(fd, F_SETSIG, signal) &&
	    !fcntl(fd, F_SETFL, O_ASYNC))
		return fd;
	close(fd);
	return -EPERM;
}

static u64 stat_field(const struct thread *thread, int field)
{
	char path[32];
	u64 value = 0;

	snprintf(path, sizeof(path), "task/%d/stat", thread->tid);
	proc_stat_field(thread->process.dir, path, field, &value);
	return value;
}

static bool stays_in_own_code(const struct thread *thread, struct usage *then)
{
	struct usage now = { thread->status.sleeps,
			     stat_field(thread, STAT_USER_TIME),
			     stat_field(thread, STAT_SYSTEM_TIME) };

	if (!then->user_ticks || then->sleeps != now.sleeps ||
	    then->system_ticks != now.system_ticks)
		*then = now;
	return (now.user_ticks - then->user_ticks) * NSEC_PER_SEC >=
	       WATCH_NS * sysconf(_SC_CLK_TCK);
}

static enum catch judge_runner(const struct thread *thread,
			       struct history *history)
{
	int event __close = -1;

	if (stat_field(thread, STAT_FLAGS) & (PF_EXITING | PF_IO_WORKER))
		return CATCH_NEVER;
	event = open_user_mode_event(thread);
	if (event >= 0)
		return CATCH_BY_PERF;
	return stays_in_own_code(thread, &history->usage) ? CATCH_RUNNING :
							    CATCH_NEVER;
}

static bool is_in_wrapper(struct lender *lender, u64 pc)
{
	if (lender->call_site != pc)
		lender->call_site_is_wrapper =
			code_wraps_calls(lender->process, &lender->maps, pc);
	lender->call_site = pc;
	return lender->call_site_is_wrapper;
}

static u64 find_deadline(const struct thread *thread,
			 const struct history *history,
			 const struct sleep *sleep)
{
	const struct sleep *resumed = &history->resumed;
	u64 start = now_ns();

	if (resumed->number == sleep->number &&
	    call_is_same(&resumed->call, &sleep->call))
		return resumed->deadline_ns;
	if (!sleep->timeout_ns)
		return 0;
	/* Unless we have just seen it begin, ask the scheduler. */
	if (history->sleeps == sleep->number ||
	    start - history->looked_ns > MAX_LATENESS_NS / 2)
		start = sleep_start(thread);
	return start ? start + sleep->timeout_ns : 0;
}

static enum catch judge_sleeper(struct lender *lender, u64 timeout_room,
				struct choice *choice,
				const struct history *history)
{
	const struct thread *thread = &choice->thread;
	struct sleep *sleep = &choice->sleep;

	sleep->number = thread->status.sleeps;
	if (!thread_read_call(thread, &sleep->call, &sleep->pc) ||
	    !sleep_examine(thread, timeout_room, sleep))
		return CATCH_NEVER;
	sleep->deadline_ns = find_deadline(thread, history, sleep);
	if (!sleep->timeout_ns)
		return CATCH_IDLE;
	if (!sleep->deadline_ns)
		return CATCH_NEVER;

	sleep->may_shorten = sleep_has_own_timeout(sleep) &&
			     is_in_wrapper(lender, sleep->pc);
	if (sleep->may_shorten || now_ns() + sleep->timeout_ns <=
					  sleep->deadline_ns + MAX_LATENESS_NS)
		return CATCH_TIMED;
	return CATCH_NEVER;
}

/* A dying worker gives up its claim a moment before its tracee. */
static bool is_leaving(u64 tracer)
{
	char path[32];
	u64 flags;

	snprintf(path, sizeof(path), "/proc/%d/stat", (int)tracer);
	return proc_stat_field(AT_FDCWD, path, STAT_FLAGS, &flags) ||
	       (flags & PF_EXITING);
}

/* Fails as choose_thread() does. Passes over a running thread unless @may_run. */
static int judge(struct lender *lender, u64 timeout_room, pid_t tid,
		 bool may_run, struct choice *choice)
{
	struct thread *thread = &choice->thread;
	u64 start = now_ns();
	struct history *history;

	*choice = (struct choice){
		.thread = { .process = *lender->process, .tid = tid },
		.catch = CATCH_NEVER,
		.sleep.call = NO_CALL,
	};
	if (!thread_read_status(thread))
		return -EAGAIN;
	if (thread->status.tracer)
		return is_leaving(thread->status.tracer) ? -EAGAIN : -EBUSY;
	/* Even a stop can lead to a call that a filter forbids. */
	choice->confinement = seccomp_examine(thread);
	if (choice->confinement == CONFINED_OBSCURELY)
		return -EACCES;

	history = map_get_or_add(&lender->histories, tid, sizeof(*history));
	if (thread->status.state == 'T')
		choice->catch = CATCH_IDLE;
	else if (thread->status.state == 'S')
		choice->catch =
			judge_sleeper(lender, timeout_room, choice, history);
	else if (thread->status.state == 'R' && may_run)
		choice->catch = judge_runner(thread, history);
	history->sleeps = thread->status.sleeps;
	history->looked_ns = start;
	return choice->catch == CATCH_NEVER ? -EAGAIN : 0;
}

/* Look at the next few of @count threads. */
static int choose_among(struct lender *lender, u64 timeout_room,
			const pid_t *tids, size_t count, struct choice *best)
{
	int result = -EAGAIN;

	for (size_t i = 0; i < min(count, THREADS_PER_LOOK); i++) {
		pid_t tid = tids[lender->next++ % count];
		bool may_run = result || best->catch > CATCH_BY_PERF;
		struct choice choice;
		int err = judge(lender, timeout_room, tid, may_run, &choice);

		/* A thread that may do later outweighs one that never will. */
		if (!i || (err ? result && result != -EAGAIN :
				 result || choice.catch < best->catch)) {
			*best = choice;
			result = err;
		}
		if (!result && best->catch <= CATCH_TIMED)
			break;
	}
	/* The next look starts elsewhere, in case this choice does not work out. */
	lender->next++;
	return result;
}

int choose_thread(struct lender *lender, u64 timeout_room, bool spare_first,
		  struct choice *best)
{
	pid_t *tids __free = NULL;
	struct choice first;
	int err, first_err;
	size_t count;

	if (lender->favourite && !judge(lender, timeout_room, lender->favourite,
					lender->favourite_runs, best))
		return 0;
	err = process_threads(lender->process, &tids, &count);
	if (err)
		return err;
	err = choose_among(lender, timeout_room, tids + 1, count - 1, best);
	/* One of a crowd of running threads would wait long for a CPU. */
	if (!err && best->catch >= CATCH_BY_PERF &&
	    count > CROWD * usable_cpus() &&
	    !judge(lender, timeout_room, tids[0], false, &first))
		*best = first;
	if (!err || (err == -EAGAIN && spare_first && count > 1))
		return err;
	first_err = judge(lender, timeout_room, tids[0], true, &first);
	if (first_err == -EAGAIN && count > 1)
		return err;
	*best = first;
	return first_err;
}

void choose_note_return(struct lender *lender, const struct choice *choice)
{
	const struct thread *thread = &choice->thread;
	struct history *history = map_get(&lender->histories, thread->tid);

	lender->favourite = thread->tid;
	lender->favourite_runs = choice->catch >= CATCH_BY_PERF;
	history->sleeps = thread->status.sleeps;
	history->looked_ns = now_ns();
	/* Our own stops do not count against it. */
	history->usage.sleeps = thread->status.sleeps;
	history->resumed = choice->sleep;
	history->resumed.number = thread->status.sleeps + 1;
}
