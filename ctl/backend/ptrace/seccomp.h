/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeping a thread's seccomp filters from punishing it for what we make it do.
 * Their suspension ends when we die, so it is no ground for a call that kills.
 * Nothing here logs.
 */
#ifndef XTRACE_BACKEND_PTRACE_SECCOMP_H
#define XTRACE_BACKEND_PTRACE_SECCOMP_H

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "ctl/backend/ptrace/registers.h"
#include "ctl/util/alloc.h"

/* Ordered from best to worst. */
enum seccomp_verdict {
	VERDICT_ALLOWED,
	/* With an error, and only while the filters are not suspended. */
	VERDICT_FAILS,
	VERDICT_DEADLY,
};

/* Set its ->confinement. */
void seccomp_examine(struct thread *thread);

/* The rest is for a stopped thread. */

/* What becomes of @call, if it is made by the instruction that ends at @pc. */
enum seccomp_verdict seccomp_judge(struct thread *thread,
				   const struct system_call *call, u64 pc);
/* Until the thread is let go. It must run none of its own code meanwhile. */
void seccomp_suspend(const struct thread *thread);
/* Whether it has its own calls turned into SIGSYS. Linux 6.4 began to tell. */
bool thread_dispatches_calls(const struct thread *thread);

/* A thread's seccomp filters, read from the kernel and run here. */
struct filters {
	VEC(struct sock_fprog) programs;
};

/* Of a thread in a ptrace stop. Fails silently, and takes CAP_SYS_ADMIN. */
int filters_read(pid_t tid, struct filters *filters);
void filters_release(struct filters *filters);

/* The SECCOMP_RET_* action that the kernel would take for @call. */
u32 filters_run(const struct filters *filters, const struct seccomp_data *call);

#endif
