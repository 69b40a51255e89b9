// SPDX-License-Identifier: GPL-2.0-or-later
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "ctl/backend/ptrace/thread.h"
#include "ctl/backend/ptrace/worker.h"
#include "ctl/util/units.h"

#define REAP_INTERVAL (20 * NSEC_PER_MSEC)

static void keep_message(void *context, enum log_level level, const char *text)
{
	struct worker *worker = context;

	if (worker->muted)
		return;
	vec_push(&worker->messages,
		 (struct worker_message){ level, xstrdup(text) });
}

static void *work(void *context)
{
	struct worker *worker = context;

	worker->tid = gettid();
	log_redirect(keep_message, worker);
	/* Its naps are far shorter than the default slack. */
	prctl(PR_SET_TIMERSLACK, 1);

	for (;;) {
		if (sem_wait(&worker->asked))
			continue;
		if (!worker->job)
			return NULL;
		worker->result = worker->job(worker->context);
		sem_post(&worker->answered);
	}
}

int worker_start(struct worker *worker, const struct process *process)
{
	sigset_t all, old;
	int err;

	*worker = (struct worker){ .process = process };
	sem_init(&worker->asked, 0, 0);
	sem_init(&worker->answered, 0, 0);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&worker->thread, NULL, work, worker);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err)
		return fail(-err, "cannot start a thread: %s", strerror(err));
	return 0;
}

/*
 * An exec kills the other threads, and waits for their tracer to reap them. It
 * holds a lock meanwhile, on which the worker may be asleep in PTRACE_SEIZE.
 */
static void reap_dead_threads(const struct process *process)
{
	size_t count;
	pid_t *tids;

	if (process_threads(process, &tids, &count))
		return;
	for (size_t i = 0; i < count; i++)
		thread_reap(process, tids[i]);
	free(tids);
}

static bool await_answer(struct worker *worker)
{
	u64 until = now_ns() + REAP_INTERVAL;
	struct timespec deadline = { (time_t)(until / NSEC_PER_SEC),
				     (long)(until % NSEC_PER_SEC) };

	return !sem_clockwait(&worker->answered, CLOCK_MONOTONIC, &deadline);
}

int worker_run(struct worker *worker, int (*job)(void *context), void *context)
{
	worker->job = job;
	worker->context = context;
	sem_post(&worker->asked);
	while (!await_answer(worker))
		reap_dead_threads(worker->process);
	return worker->result;
}

void worker_stop(struct worker *worker)
{
	worker->job = NULL;
	sem_post(&worker->asked);
	pthread_join(worker->thread, NULL);
	/* A thread can be joined a moment before it lets go of its tracees. */
	while (!tgkill(getpid(), worker->tid, 0))
		usleep(10);
	sem_destroy(&worker->asked);
	sem_destroy(&worker->answered);

	/* Only now: a full stderr must not keep the target stopped. */
	vec_for_each(message, &worker->messages) {
		log_message(message->level, "%s", message->text);
		free(message->text);
	}
	vec_free(&worker->messages);
}
