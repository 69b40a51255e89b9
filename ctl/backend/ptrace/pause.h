/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One pause of a target, which several jobs may share. Each takes what it needs
 * of it: stopped threads, the mappings as they then are, a borrowed thread.
 *
 * The first pause_run() starts the worker. A job then goes as far as it needs:
 * "held" means that all threads are stopped except those asleep in a call that a
 * stop would spoil, "tight" that none can have run since, and "borrowed" that one
 * thread makes system calls for us. pause_end() undoes these in reverse.
 */
#ifndef XTRACE_BACKEND_PTRACE_PAUSE_H
#define XTRACE_BACKEND_PTRACE_PAUSE_H

#include "ctl/backend/ptrace/hold.h"
#include "ctl/backend/ptrace/inject.h"
#include "ctl/backend/ptrace/worker.h"

struct pause {
	const struct process *process;
	struct worker worker;
	bool begun;
	struct hold hold;
	bool held;
	/* Why the threads could not be stopped, or 0. */
	int refusal;
	struct injector injector;
	struct maps maps;
	u64 longest_ns;
};

/* Run @job where it may use the functions below. */
int pause_run(struct pause *pause, worker_job_t *job, void *context);
/* Let the target go on, and log the jobs' warnings. */
void pause_end(struct pause *pause);

/*
 * Stop the threads if that can be done, and set ->held and ->maps. On return
 * each thread has seen all our writes, and is in no rseq section if ->held.
 */
int pause_settle(struct pause *pause);
/* The same, but leave ->maps as they are. */
int pause_renew(struct pause *pause);
/* As pause_settle(), but say why if they cannot be stopped or none can run code. */
int pause_insist(struct pause *pause);
/* Stop every thread that is not asleep in a transfer. Fails silently. */
int pause_stop_sleepers(struct pause *pause);
/* Stop every thread, and read ->maps. Fails silently. */
int pause_tighten(struct pause *pause);
/* As pause_insist(), and set up ->injector: with @thread, or with any. */
int pause_borrow(struct pause *pause, struct thread *thread);
/* Read ->maps again, after changing them. */
int pause_read_maps(struct pause *pause);
/* Whether the target stands still until the pause ends. */
bool pause_is_tight(const struct pause *pause);

#endif
