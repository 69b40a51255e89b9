/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A thread that does the ptracing. The kernel lets a tracer detach only from a
 * stopped thread, but when the tracer ends it lets go of them all, also of
 * zombies and of those that never came to a stop.
 */
#ifndef XTRACE_BACKEND_PTRACE_WORKER_H
#define XTRACE_BACKEND_PTRACE_WORKER_H

#include <pthread.h>
#include <semaphore.h>

#include "ctl/target/process.h"
#include "ctl/util/alloc.h"
#include "ctl/util/log.h"

struct worker_message {
	enum log_level level;
	char *text;
};

struct worker {
	const struct process *process;
	pthread_t thread;
	pid_t tid;
	sem_t asked;
	sem_t answered;
	int (*job)(void *context);
	void *context;
	int result;
	VEC(struct worker_message) messages;
	/* Set by a job while its messages are to be dropped. */
	bool muted;
};

int worker_start(struct worker *worker, const struct process *process);
/* Have it run @job, and wait. */
int worker_run(struct worker *worker, int (*job)(void *context), void *context);
/* On return it traces nothing, and its messages have been logged. */
void worker_stop(struct worker *worker);

#endif
