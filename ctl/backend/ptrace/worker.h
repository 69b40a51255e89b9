/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The task that does the ptracing. The kernel lets a tracer detach only from a
 * stopped thread, but when the tracer ends it lets go of them all, also of
 * zombies and of those that never came to a stop.
 *
 * It is a process that shares our memory and files, so that it outlives a
 * SIGKILL to us and can let the target go in good order. Where Yama admits no
 * such process, it is a thread.
 */
#ifndef XTRACE_BACKEND_PTRACE_WORKER_H
#define XTRACE_BACKEND_PTRACE_WORKER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "ctl/process/process.h"
#include "ctl/util/log.h"

typedef int worker_job_t(void *context);

struct worker {
	const struct process *process;
	/* Its last job, whether it is stopped or orphaned. */
	worker_job_t *farewell;
	void *farewell_context;

	/* The process borrows this thread's stack and variables. */
	pthread_t thread;
	pid_t tid;
	/* Of the process, or 0 if the thread does the work itself. */
	_Atomic pid_t pid;
	pid_t tracer;
	atomic_bool orphaned;
	atomic_bool killed;

	sem_t asked;
	sem_t answered;
	worker_job_t *job;
	void *context;
	struct error result;
	VEC(char *) warnings;
};

int worker_start(struct worker *worker, const struct process *process,
		 worker_job_t *farewell, void *context);
/* Have it run @job, and wait. */
int worker_run(struct worker *worker, worker_job_t *job, void *context);
/* On return it traces nothing, and its warnings have been logged. */
void worker_stop(struct worker *worker);

/* For a job: takes over @text. */
void worker_warn(char *text);
/* For a job: what getpid() gives to the caller of worker_run(). */
pid_t worker_tracer_pid(void);

#endif
