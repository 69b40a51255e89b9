/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The guard is a helper process that outlives the tracer, and cleans up in
 * each process that the ptrace backend still held when the tracer died. With either
 * backend, it does so in the children that have inherited shared rings.
 */
#ifndef XTRACE_PROCESS_GUARD_H
#define XTRACE_PROCESS_GUARD_H

#include "ctl/process/process.h"

/* Called in the guard, which holds the claim. Returns a negative errno or not. */
typedef int guard_restore_t(const struct process *process);

/* Fork the guard. Call it once, before any thread starts. */
int guard_start(guard_restore_t *how);
/* Its pid, or 0. */
pid_t guard_pid(void);
/* Let it go, and wait for it. */
void guard_stop(void);

/* These do nothing without a guard. */
int guard_watch(const struct process *process);
void guard_forget(const struct process *process);
/* The same for every process that maps the shared rings in @file. */
void guard_watch_rings(int file);
void guard_forget_rings(int file);

#endif
