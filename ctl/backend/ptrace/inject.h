/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Making system calls in a borrowed thread. From the first change to its
 * registers on, the thread is on a path that restores them without our help.
 */
#ifndef XTRACE_BACKEND_PTRACE_INJECT_H
#define XTRACE_BACKEND_PTRACE_INJECT_H

#include <sys/syscall.h>

#include "ctl/backend/ptrace/thread.h"
#include "ctl/process/maps.h"

#define SCRATCH_SIZE 16

struct injector {
	/* NULL while none is borrowed. */
	struct thread *thread;
	u64 signal_mask;
	/* The call that it has to be put back into, if any. */
	struct system_call own_call;
	struct frame frame;
	/* Where the target has SCRATCH_SIZE bytes for a call's use. */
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

/* Report that the target could not @what, because a call gave @err. */
int injector_fail(const struct injector *injector, s64 err, const char *what);

/*
 * Room for a little code before anything is mapped. The vDSO ends with section
 * headers and padding, which nothing runs, and is no file's text. ARM32 may lack
 * a vDSO, but has a page for signal returns that is mostly padding.
 */

/* Where @stub can go, or 0. */
u64 vdso_room(const struct process *process, const struct maps *maps,
	      enum stub stub);
/* Whether an injection stub starts at @address. */
bool is_injection_stub(const struct process *process, u64 address);

/* Giving a target its arenas and rings, through a borrowed thread. */

/* Returns -EEXIST, silently, if the place is taken. */
int remote_map_arena(struct injector *injector,
		     const struct xtrace_arena *arena);

/*
 * Map @size bytes of a new file, in place of what is at *@address unless that is
 * 0. Children get the mapping if it is @inherited. Returns our own descriptor
 * of the file.
 */
int remote_map_rings(struct injector *injector, bool inherited, u64 size,
		     u64 *address);
/*
 * Put private zeroes in the rings' place, for writers that cannot be fenced. If
 * there is no memory for that, it returns -ENOMEM silently, and the rings stay.
 */
int remote_park_rings(struct injector *injector, u64 size, u64 address);
int remote_unmap(struct injector *injector, u64 size, u64 address);

/*
 * A sample of each kind of call that we inject, up to a NO_CALL. Its addresses
 * and descriptors are such that it does nothing.
 */
extern const struct system_call remote_calls[];

#endif
