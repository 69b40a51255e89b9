/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A worker is the task that ptraces one thread, for one short job. The kernel lets
 * a tracer detach only from a stopped thread, but when the tracer ends it lets go
 * of any, and without waking it.
 *
 * It is a process that shares our memory and files, so it finishes its job even if
 * we are stopped or killed. That is why a job must not allocate or log: one of our
 * threads may be holding the lock. Where Yama admits no such process, the worker
 * is a thread.
 */
#ifndef XTRACE_BACKEND_PTRACE_WORKER_H
#define XTRACE_BACKEND_PTRACE_WORKER_H

#include "ctl/backend/ptrace/thread.h"

/* How long a job waits for a thread to stop, and for one that only lacks a CPU. */
#define WORKER_PATIENCE_NS  (2 * NSEC_PER_SEC)
#define STARVED_PATIENCE_NS (14 * NSEC_PER_SEC)

typedef int worker_job_t(struct thread *thread, void *context);

/*
 * Seize @thread, which does not wake it, and run @job. Fails silently: with
 * -EAGAIN if the thread has ended, -EPERM if it cannot be seized, and -ECHILD if
 * the worker was killed.
 */
int worker_run(struct thread *thread, worker_job_t *job, void *context);

/* For a job: sleep for @ns, or until its thread stops. */
void worker_nap(u64 ns);

#endif
