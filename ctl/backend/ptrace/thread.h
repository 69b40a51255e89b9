/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One thread of a target, under ptrace. Everything here fails silently.
 *
 * A thread begins SPARED: it is left alone. thread_interrupt() makes it
 * STOPPING, and thread_settle() makes it STOPPED once the kernel reports the
 * stop. Only then are its registers known, and a system call that the stop
 * interrupted is repaired: see syscalls.h. It may die in any
 * state, and is then GONE.
 */
#ifndef XTRACE_BACKEND_PTRACE_THREAD_H
#define XTRACE_BACKEND_PTRACE_THREAD_H

#include <signal.h>
#include <sys/stat.h>

#include "ctl/backend/ptrace/seccomp.h"
#include "ctl/process/process.h"

enum thread_state {
	/* It sleeps in a call that a stop would spoil, and may wake. */
	THREAD_SPARED,
	/* It will stop before it runs another instruction of its own. */
	THREAD_STOPPING,
	THREAD_STOPPED,
	THREAD_GONE,
};

/* What a stop would do to the call that a thread sleeps in. */
enum stop_cost {
	COSTS_NOTHING,
	COSTS_DEADLINE,
	COSTS_DATA,
};

enum confinement {
	CONFINED_NOT,
	CONFINED_READABLY,
	/* By our own seccomp filters, which have passed a rehearsal. */
	CONFINED_LIKE_US,
	CONFINED_OBSCURELY,
};

struct call_counts {
	u64 sleeps;
	u64 reads;
	u64 writes;
};

struct thread {
	const struct process *process;
	pid_t tid;
	enum thread_state state;
	/* What it slept in at our last look before the stop. */
	struct system_call asleep_in;
	/* Just before that look, if result_erases_argument. */
	struct call_counts counts;
	enum stop_cost cost;
	/* It has to stop even if that costs its deadline. */
	bool needed;
	bool seized;
	enum confinement confinement;
	bool has_filters_read;
	struct filters filters;
	/* Its own, once it has stopped. */
	struct registers registers;
	/* The call whose EINTR we have undone. */
	struct system_call restarted;
	/* We have to put that EINTR back if a signal handler is to run. */
	bool owes_eintr;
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

/* This does not wake it. Returns -EPERM if the kernel refuses. */
int thread_seize(struct thread *thread);
/* The same, and ask it to stop. */
int thread_interrupt(struct thread *thread);
/* Bring a stopping thread's state up to date; never blocks. */
void thread_settle(struct thread *thread);
/* The same until it has stopped or gone. */
int thread_await(struct thread *thread);
void thread_detach(struct thread *thread);

int thread_get_signal_mask(const struct thread *thread, u64 *mask);
int thread_set_signal_mask(const struct thread *thread, u64 mask);

/* Whether its call would have gone on without us, in spite of @stop. */
bool stop_is_our_doing(const struct thread *thread, struct stop stop);
/* Why it is in a stop now. A signal stays due even if we die. */
struct stop thread_poll(const struct thread *thread);
/* Its next stop, or STOP_NONE after some seconds. */
struct stop thread_await_stop(const struct thread *thread);
/* Reap @tid if it is our tracee and dead; the leader is its parent's to reap. */
void thread_reap(const struct process *process, pid_t tid);

/* A number from its status file, or 0. */
u64 thread_status(const struct thread *thread, const char *field);
/* A set of signals from there, such as "SigCgt". */
u64 thread_signals(const struct thread *thread, const char *field);
/* A file in its /proc folder, for the caller to free. */
char *thread_read_file(const struct thread *thread, const char *name);
/* The status of its file @fd; the mode is 0 if there is none. */
struct stat thread_stat_file(const struct thread *thread, int fd);
/* The letter that ps shows. */
char thread_run_state(const struct thread *thread);
bool thread_is_dead(const struct thread *thread);
/* False if it is running. Outside a system call, the number is -1. */
bool thread_read_call(const struct thread *thread, struct system_call *call);
/* Whether it sleeps where no signal reaches it, and is changing no mapping. */
bool thread_is_stuck(const struct thread *thread);

/* Sleep between two polls: the longer since @start, the longer. */
void nap_since(u64 start);

#endif
