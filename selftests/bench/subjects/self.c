// SPDX-License-Identifier: GPL-2.0-only
/* Linked into a program, records it: the recorder runs on a second thread. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "ctl/backend/self.h"
#include "ctl/record/private.h"

static const struct record_options options = {
	.output = "xtrace.data",
	.max_size = DEFAULT_MAX_SIZE,
};

static struct loop loop;
static struct recorder *recorder;
static pthread_t thread;
static atomic_bool stopping;

/* The ptrace backend, linked in but idle, would import it and so rule out rseq. */
int clone(int (*fn)(void *), void *stack, int flags, void *arg, ...)
{
	abort();
}

static int open_self(pid_t pid, struct process *process)
{
	return process_open_self(process);
}

static void *record(void *unused)
{
	while (recorder_state(recorder) != RECORDER_FINISHED) {
		if (stopping)
			recorder_stop(recorder);
		loop_wait(&loop, recorder_step(recorder));
	}
	return NULL;
}

static void __attribute__((constructor)) begin(void)
{
	static struct watch watch;
	int err;

	platform.backend = &self_backend;
	platform.open_process = open_self;
	recorder = recorder_new(&options);
	watch.fd = recorder_fd(recorder);
	if (loop_open(&loop) || loop_add(&loop, &watch))
		_Exit(EXIT_FAILURE);
	recorder_add(recorder, getpid());
	recorder_start(recorder);
	while ((err = recorder_start_result(recorder)) == -EINPROGRESS)
		loop_wait(&loop, recorder_step(recorder));
	if (error_report(err) || pthread_create(&thread, NULL, record, NULL))
		_Exit(EXIT_FAILURE);
}

static void __attribute__((destructor)) end(void)
{
	stopping = true;
	if (pthread_join(thread, NULL) || recorder_status(recorder).nr_failures)
		_Exit(EXIT_FAILURE);
}
