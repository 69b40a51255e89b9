/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Making system calls in a borrowed thread. From the first change to its
 * registers on, the thread is on a path that restores them without our help.
 */
#ifndef XTRACE_BACKEND_PTRACE_INJECT_H
#define XTRACE_BACKEND_PTRACE_INJECT_H

#include <sys/syscall.h>

#include "ctl/backend/ptrace/thread.h"
#include "ctl/backend/ptrace/vdso.h"

#define SCRATCH_SIZE 16

struct injector {
	/* NULL while none is borrowed. */
	struct thread *thread;
	u64 signal_mask;
	/* The call that it has to be put back into, if any. */
	struct system_call own_call;
	struct frame frame;
	u64 scratch;
	u64 stub;
	/* What the stub covers, and what the frame and the scratch space do. */
	u8 covered_code[ROOM_SIZE];
	u8 covered_stack[FRAME_MAX + 3 * SCRATCH_SIZE];
	/* Why the thread stopped obeying, or 0. */
	int broken;
};

int injector_borrow(struct injector *injector, struct thread *thread,
		    const struct maps *maps);
/* Leave the thread stopped, and as it was. Does nothing without one. */
void injector_return(struct injector *injector);

/* The call's result, or a negative errno: silently, unless it is ->broken. */
s64 injector_call(struct injector *injector, const struct system_call *call);
#define inject(injector, name, ...) \
	injector_call(injector,     \
		      &(struct system_call){ SYS_##name, { __VA_ARGS__ } })

/* Where the target has SCRATCH_SIZE bytes for a call's use. */
static inline u64 injector_scratch(const struct injector *injector)
{
	return injector->scratch;
}

/* Report that the target could not @what, because a call gave @err. */
int injector_fail(const struct injector *injector, s64 err, const char *what);

#endif
