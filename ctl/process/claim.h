/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One tracer to a process, whatever its backend. The claim is a lock on the
 * process's open memory file: only those who may trace it can take that, and it
 * lasts until the last copy of the descriptor closes.
 */
#ifndef XTRACE_PROCESS_CLAIM_H
#define XTRACE_PROCESS_CLAIM_H

#include "ctl/process/process.h"
#include "trampolines/arena.h"

/* Returns -EBUSY, having named the holder. */
int claim_take(const struct process *process);
/* The pid of the tracer that holds @process, if that is another; else 0. */
pid_t claim_holder(const struct process *process);

/* A dead holder's guard keeps the claim while it cleans up. */
bool claim_holder_is_alive(pid_t holder);

/*
 * The claim does not reach into another mount of /proc, nor to programs that
 * use the module directly. Returns -EBUSY if the tracer that armed @control may
 * be one of those.
 */
int claim_check_owner(const struct process *process,
		      const struct xtrace_control *control);

/* The inode number of our pid namespace, as control pages hold it. */
u32 own_pid_namespace(void);

#endif
