/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeping a thread's seccomp filters from punishing it for what we make it do.
 * Their suspension ends when we die, so it is no ground for a call that kills.
 * Nothing here logs.
 */
#ifndef XTRACE_BACKEND_PTRACE_SECCOMP_H
#define XTRACE_BACKEND_PTRACE_SECCOMP_H

#include "ctl/backend/ptrace/thread.h"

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

#endif
