/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One thread of a target, under ptrace. Nothing here logs. */
#ifndef XTRACE_BACKEND_PTRACE_THREAD_H
#define XTRACE_BACKEND_PTRACE_THREAD_H

#include <signal.h>

#include "ctl/backend/ptrace/registers.h"
#include "ctl/target/process.h"

enum thread_state {
	/* Not traced: it sleeps in a transfer that a stop would cut short. */
	THREAD_SPARED,
	/* It will stop before it runs another instruction of its own. */
	THREAD_STOPPING,
	THREAD_STOPPED,
	THREAD_GONE,
};

struct thread {
	const struct process *process;
	pid_t tid;
	enum thread_state state;
	/* Job control had stopped it before we did. */
	bool in_group_stop;
	/* Its own, once it has stopped. */
	struct registers registers;
};

enum stop_kind {
	STOP_NONE,
	STOP_GONE,
	/* By PTRACE_INTERRUPT, or a notice of SIGCONT. */
	STOP_INTERRUPT,
	/* The same, in a process that job control has stopped. */
	STOP_GROUP,
	STOP_SYSCALL,
	STOP_SIGNAL,
};

struct stop {
	enum stop_kind kind;
	int signal;
};

/* Seize it and ask it to stop. Returns -EPERM if the kernel refuses. */
int thread_interrupt(struct thread *thread);
/* Bring a stopping thread's state up to date; never blocks. */
void thread_settle(struct thread *thread);
void thread_detach(struct thread *thread);

/* Why it is in a stop now. A signal stays due even if we die. */
struct stop thread_poll(const struct thread *thread);
/* Reap @tid if it is our tracee and dead; the leader is its parent's to reap. */
void thread_reap(const struct process *process, pid_t tid);

/* A number from its status file, or 0. */
u64 thread_status(const struct thread *thread, const char *field);
bool thread_is_dead(const struct thread *thread);
/* Whether it sleeps in a call that would return a short count if woken. */
bool thread_is_transferring(const struct thread *thread);
/* Whether that call is one that transfer_resume() can make good. */
bool thread_transfer_can_resume(const struct thread *thread);
/* Whether it sleeps where no signal reaches it, and is changing no mapping. */
bool thread_is_stuck(const struct thread *thread);

/* Sleep between two polls: the longer since @start, the longer. */
void nap_since(u64 start);

#endif
