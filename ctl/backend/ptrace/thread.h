/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One thread of a target, through /proc and ptrace. Nothing here logs or
 * allocates, so a worker may call all of it.
 */
#ifndef XTRACE_BACKEND_PTRACE_THREAD_H
#define XTRACE_BACKEND_PTRACE_THREAD_H

#include <signal.h>
#include <sys/stat.h>

#include "ctl/backend/ptrace/registers.h"
#include "ctl/process/process.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal) - 1))

/* From its status file. */
struct thread_status {
	/* The letter that ps shows. */
	char state;
	/* Its process and itself, in their own pid namespace. */
	u64 own_pid;
	u64 own_tid;
	u64 parent;
	u64 tracer;
	u64 nr_threads;
	u64 locked_kb;
	u64 seccomp_mode;
	u64 nr_filters;
	/* How often it has gone to sleep. A stop counts too. */
	u64 sleeps;
	/* Sets of signals. */
	u64 pending;
	u64 blocked;
	u64 ignored;
	u64 caught;
};

struct thread {
	/* A copy, whose ->memory a worker replaces with this thread's own. */
	struct process process;
	pid_t tid;
	struct thread_status status;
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

/* Open a file in its /proc folder. */
int thread_open(const struct thread *thread, const char *name, int flags);
/* Read the start of one, as a string. */
bool thread_read(const struct thread *thread, const char *name, char *text,
		 size_t size);
/* Refresh ->status. False if the thread has ended. */
bool thread_read_status(struct thread *thread);
struct thread_status first_threads_status(const struct process *process);
/* The call that it sleeps in, and where that returns to. False if in none. */
bool thread_read_call(const struct thread *thread, struct system_call *call,
		      u64 *pc);
/* The status of its file @fd. False if there is none. */
bool thread_stat_file(const struct thread *thread, int fd, struct stat *file);

/* Whether the kernel would drop @signal, were the thread not under ptrace. */
bool thread_ignores(const struct thread *thread, int signal);
/* A signal to stop it with, which does nothing if we die and it is delivered. */
int thread_idle_signal(const struct thread *thread);

/* Wait up to @patience_ns for it to stop running. */
void thread_await_sleep(struct thread *thread, u64 patience_ns);

/* The rest is for the thread's ptracer. */

/*
 * Why it is in a stop, waiting up to @patience_ns for one. A signal stays due
 * even if we die.
 */
struct stop thread_await_stop(const struct thread *thread, u64 patience_ns);
/* Let it go on by a ptrace @request, with @signal, and wait for its next stop. */
struct stop thread_resume(const struct thread *thread, int request, int signal);

int thread_get_signal_mask(const struct thread *thread, u64 *mask);
int thread_set_signal_mask(const struct thread *thread, u64 mask);

#endif
