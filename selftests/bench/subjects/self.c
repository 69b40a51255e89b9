// SPDX-License-Identifier: GPL-2.0-only
/* Linked into a program, records it: the recorder runs on a second thread. */
#include <pthread.h>
#include <stdatomic.h>

#include "ctl/backend/self.h"
#include "ctl/record/recorder.h"
#include "ctl/util/units.h"

static const struct record_options options = {
	.backend_ops = &self_backend,
	.output = "xtrace.data",
	.max_size = DEFAULT_MAX_SIZE,
};

static struct loop loop;
static struct recorder *recorder;
static pthread_t thread;
static atomic_bool stopping;

static void *record(void *unused)
{
	while (!stopping)
		loop_wait(&loop, recorder_step(recorder));
	return NULL;
}

/* The ptrace backend, linked in but idle, is what imports clone(). */
static int allow_rseq(struct attachment *attachment)
{
	int err = attachment_scan(attachment);

	if (!err)
		attachment->loaded.program->shares_memory = false;
	return err;
}

static void __attribute__((constructor)) begin(void)
{
	struct process process;

	if (loop_open(&loop) || process_open_self(&process))
		_Exit(EXIT_FAILURE);
	recorder = recorder_new(&options, &loop);
	if (recorder_add(recorder, &process) ||
	    allow_rseq(recorder->attachments.items[0]) ||
	    recorder_start(recorder) ||
	    pthread_create(&thread, NULL, record, NULL))
		_Exit(EXIT_FAILURE);
}

static void __attribute__((destructor)) end(void)
{
	stopping = true;
	if (pthread_join(thread, NULL) || recorder_finish(recorder))
		_Exit(EXIT_FAILURE);
}
