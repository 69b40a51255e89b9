/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Threads that are asleep, as /proc shows them. None is stopped or woken. */
#ifndef XTRACE_PROCESS_SLEEPERS_H
#define XTRACE_PROCESS_SLEEPERS_H

#include "ctl/process/process.h"
#include "ctl/util/alloc.h"

struct sleeper {
	/* In our pid namespace, and in its own. */
	pid_t id;
	u32 tid;
	/* Negative outside a system call. */
	long syscall;
	u64 arguments[6];
	u64 sp;
	u64 pc;
	bool is_stopped;
	/* For how long it has not run, at least; 0 if the kernel does not say. */
	u64 ns;
	/* What it waits on, or 0; and the @tid of the thread that holds that, or 0. */
	u64 futex;
	u32 owner;
	/* What the call's descriptor is, or NULL. */
	char *file;
};

struct sleepers {
	VEC(struct sleeper) all;
};

/* Whether this machine's system call @number starts with a descriptor, or a futex. */
bool syscall_takes_descriptor(long number);
bool syscall_takes_futex(long number);

/* Fails if the threads' states are not ours to read. */
int sleepers_find(const struct process *process, struct sleepers *sleepers);
void sleepers_release(struct sleepers *sleepers);

/* Returns 1 if it still sleeps in the same place, 0 if not, or -EAGAIN if it runs. */
int sleeper_check(const struct process *process, const struct sleeper *sleeper);
/* Copy its stack upwards, as far as that can be read. Returns how much. */
size_t sleeper_read_stack(const struct process *process,
			  const struct sleeper *sleeper, void *stack,
			  size_t size);

#endif
