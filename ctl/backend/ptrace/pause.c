// SPDX-License-Identifier: GPL-2.0-or-later
#include <semaphore.h>
#include <stdatomic.h>

#include "ctl/backend/ptrace/pause.h"
#include "ctl/backend/ptrace/syscalls.h"
#include "ctl/util/parallel.h"
#include "ctl/util/units.h"

#define PATIENCE_NS (250 * NSEC_PER_MSEC)

/*
 * More pauses at once than we have CPUs would only make each longer, so they take
 * turns. When none has begun for a while, those under way count as stuck, and one
 * more begins.
 */
static sem_t free_turns;
static int nr_turns;
static atomic_uint turns_taken;

static void __attribute__((constructor)) count_turns(void)
{
	nr_turns = (int)usable_cpus();
	sem_init(&free_turns, 0, nr_turns);
}

static void take_turn(void)
{
	for (;;) {
		unsigned int seen = turns_taken;
		struct timespec deadline = deadline_in(PATIENCE_NS);

		if (!sem_clockwait(&free_turns, CLOCK_MONOTONIC, &deadline)) {
			turns_taken++;
			return;
		}
		if (atomic_compare_exchange_strong(&turns_taken, &seen,
						   seen + 1))
			return;
	}
}

static void end_turn(void)
{
	int count;

	if (!sem_getvalue(&free_turns, &count) && count < nr_turns)
		sem_post(&free_turns);
}

static int release(void *context)
{
	struct pause *pause = context;
	u64 length;

	injector_return(&pause->injector);
	length = hold_release(&pause->hold);
	pause->longest_ns = max(pause->longest_ns, length);
	pause->held = false;
	return 0;
}

int pause_run(struct pause *pause, worker_job_t *job, void *context)
{
	if (!pause->begun) {
		int err;

		take_turn();
		err = worker_start(&pause->worker, pause->process, release,
				   pause);
		if (err) {
			end_turn();
			return err;
		}
		pause->hold = (struct hold){ .process = pause->process };
		pause->refusal = 0;
		pause->begun = true;
	}
	return worker_run(&pause->worker, job, context);
}

void pause_end(struct pause *pause)
{
	if (!pause->begun)
		return;
	worker_stop(&pause->worker);
	/* A worker that was killed has let go of the threads, but freed nothing. */
	hold_forget(&pause->hold);
	pause->injector.thread = NULL;
	pause->held = false;
	maps_release(&pause->maps);
	pause->begun = false;
	end_turn();
}

bool pause_is_tight(const struct pause *pause)
{
	return pause->held && hold_is_tight(&pause->hold);
}

int pause_read_maps(struct pause *pause)
{
	maps_release(&pause->maps);
	return maps_read(pause->process, &pause->maps);
}

int pause_renew(struct pause *pause)
{
	if (!pause->refusal && !pause_is_tight(pause)) {
		pause->refusal = hold_take(&pause->hold);
		pause->held = !pause->refusal;
		if (pause->refusal)
			release(pause);
	}
	return pause->refusal == -ESRCH ? -ESRCH : 0;
}

int pause_settle(struct pause *pause)
{
	if (pause_is_tight(pause))
		return 0;
	return pause_renew(pause) ?: pause_read_maps(pause);
}

static int extend_hold(struct pause *pause, int (*extend)(struct hold *hold))
{
	int err = pause->refusal ?: extend(&pause->hold);

	/* Threads that it has not seen may be running. */
	if (err && err != -EINPROGRESS) {
		pause->refusal = err;
		release(pause);
	}
	return err;
}

int pause_stop_sleepers(struct pause *pause)
{
	return extend_hold(pause, hold_stop_sleepers);
}

int pause_tighten(struct pause *pause)
{
	return extend_hold(pause, hold_tighten) ?: pause_read_maps(pause);
}

int pause_insist(struct pause *pause)
{
	int err = pause_settle(pause);
	bool was_tight;

	if (err)
		return err;
	was_tight = pause_is_tight(pause);
	err = pause->refusal ?: hold_need_thread(&pause->hold);
	if (err)
		return hold_explain(&pause->hold, err);
	return was_tight ? 0 : pause_read_maps(pause);
}

/*
 * One in a system call is the least likely to be short of stack. On ARM, a call
 * loses its deadline if the thread has to restore itself.
 */
static int fitness(const struct thread *thread)
{
	long call = thread->asleep_in.number;

	if (call < 0)
		return 0;
	return call == SYS_restart_syscall || syscall_keeps_deadline(call) ? 1 :
									     2;
}

static struct thread *choose_thread(const struct hold *hold)
{
	struct thread *choice = NULL;

	vec_for_each(thread, &hold->threads)
		if (thread_can_run_code(*thread) &&
		    (!choice || fitness(*thread) > fitness(choice)))
			choice = *thread;
	return choice;
}

int pause_borrow(struct pause *pause, struct thread *thread)
{
	struct injector *injector = &pause->injector;
	int err = pause_insist(pause);

	if (err)
		return err;
	if (injector->thread && (!thread || thread == injector->thread))
		return injector->broken;
	injector_return(injector);
	return injector_borrow(injector, thread ?: choose_thread(&pause->hold),
			       &pause->maps);
}
