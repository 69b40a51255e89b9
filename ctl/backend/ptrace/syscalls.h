/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a stop does to the system call that a thread is in. */
#ifndef XTRACE_BACKEND_PTRACE_SYSCALLS_H
#define XTRACE_BACKEND_PTRACE_SYSCALLS_H

#include <sys/syscall.h>

#include "ctl/backend/ptrace/registers.h"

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

#endif
