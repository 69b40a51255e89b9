/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a stop does to the system call that a thread is in, and the repairs. */
#ifndef XTRACE_BACKEND_PTRACE_SYSCALLS_H
#define XTRACE_BACKEND_PTRACE_SYSCALLS_H

#include <sys/syscall.h>

#include "ctl/backend/ptrace/thread.h"
#include "ctl/process/maps.h"

/* They differ only in the unit of the offset, and ours is always 0. */
#if !defined(SYS_mmap) && defined(SYS_mmap2)
#define SYS_mmap SYS_mmap2
#endif

/* The number that stands for a 32-bit machine's variants of one call. */
long syscall_family(long number);

/* Whether an EINTR from it means that it has done nothing yet. */
bool syscall_can_restart(long number);
/* Whether it sleeps with part of its data moved, and returns that if woken. */
bool syscall_can_end_short(const struct system_call *call);
/* Whether it has a timeout, which a stop makes the kernel forget. */
bool syscall_loses_deadline(const struct system_call *call);
/* Whether it does so if its first argument is a socket that has a timeout. */
bool syscall_waits_for_socket(long number);
/* Whether the kernel may go on with it by restart_syscall(). */
bool syscall_keeps_deadline(long number);
bool syscall_changes_mappings(long number);

bool syscall_is_same(const struct system_call *a, const struct system_call *b);

/* Sending a stopped thread back into the call that our stop interrupted. */

/* Some calls fail with EINTR after any stop, though no handler has run. */
void restart_call(struct thread *thread, const struct system_call *call);
/* The rest of that, for just before the thread goes on. */
void restart_finish(struct thread *thread);
/*
 * The kernel goes on with some calls by restart_syscall(), which a filter may
 * forbid. If so, this sends the thread back to sleep with its filters suspended,
 * and returns true. It is then let go by the end of the worker.
 */
bool restart_past_filters(struct thread *thread);
/* Whether the filters would let it go on by that call. */
bool restart_is_allowed(struct thread *thread);

/*
 * For a thread that is about to be borrowed, which makes an ARM kernel forget how
 * it meant to restart. Sets @call to what the thread must be put back into.
 */
int restart_reveal(struct thread *thread, struct system_call *call);

/*
 * A blocking transfer that is stopped midway returns a short count, which many
 * programs take for an error. A thread that sleeps in one is not stopped. One
 * that was running in it is made to move the rest, and to return the sum.
 */

/* Whether @thread, asleep in @call, may have done a part of it. */
bool transfer_can_end_short(const struct thread *thread,
			    const struct system_call *call);
/* For a thread that has just stopped, on its way out of @call. */
void transfer_resume(struct thread *thread, const struct system_call *call);

/* Having a thread finish a system call of its own by another, in a stub. */

/* Whether the thread itself could write there: we could write a guard page. */
bool stack_has_room(const struct maps *maps, u64 address, u64 size);

/*
 * Aim the stopped @thread at @call. It then goes on from @registers, with the
 * result added to theirs, and needs no tracer for that. The frame goes below
 * @top. On success, @registers become those that the thread has now.
 */
int continuation_enter(struct thread *thread, struct registers *registers,
		       u64 signal_mask, u64 top,
		       const struct system_call *call);

/* Whether @thread's filters let it come back from a @stub with that @frame. */
bool way_back_is_open(struct thread *thread, const struct frame *frame,
		      u64 stub);

/*
 * If result_erases_argument, a stopped call's first argument is taken from the
 * call that we last saw the thread sleep in. It may since have gone on to a
 * lookalike, which differs only in that argument, as when it sends one buffer
 * to many sockets. Repairing that would move data through the wrong descriptor.
 */
struct call_counts thread_count_calls(const struct thread *thread);

/* Whether a stopped thread's call may be other than the one it was seen in. */
bool lookalike_is_possible(const struct thread *thread,
			   const struct call_counts *now);
/* Whether that will be so for this call, whatever the thread does. */
bool lookalike_is_always_possible(long number);

#endif
