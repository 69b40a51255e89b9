/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeping a thread's seccomp filters from punishing it for what we make it do.
 * Their suspension ends when we die, so it is no ground for a call that kills.
 * Nothing here logs.
 */
#ifndef XTRACE_BACKEND_PTRACE_SECCOMP_H
#define XTRACE_BACKEND_PTRACE_SECCOMP_H

#include "ctl/backend/ptrace/filters.h"
#include "ctl/backend/ptrace/thread.h"

enum confinement {
	/* By nothing, or by our own filters, which have passed a rehearsal. */
	CONFINED_HARMLESSLY,
	CONFINED_READABLY,
	CONFINED_OBSCURELY,
};

/* Going by its ->status. */
enum confinement seccomp_examine(const struct thread *thread);

/* Ordered from best to worst. */
enum seccomp_verdict {
	VERDICT_ALLOWED,
	/* With an error, and only while the filters are not suspended. */
	VERDICT_FAILS,
	VERDICT_DEADLY,
};

/*
 * What becomes of @call, if it is made by the instruction that ends at @pc. There
 * may be no @filters.
 */
enum seccomp_verdict seccomp_judge(const struct filters *filters,
				   const struct system_call *call, u64 pc);
/* Until the thread is let go. It must run none of its own code meanwhile. */
void seccomp_suspend(const struct thread *thread);
/* Whether it has its own calls turned into SIGSYS. Linux 6.4 began to tell. */
bool thread_dispatches_calls(const struct thread *thread);

/*
 * A sample of each kind of call that every attachment makes, up to a NO_CALL. Its
 * addresses and descriptors are such that it does nothing.
 */
extern const struct system_call essential_calls[];

#endif
