/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a stop does to the system call that a thread is in. */
#ifndef XTRACE_BACKEND_PTRACE_SYSCALLS_H
#define XTRACE_BACKEND_PTRACE_SYSCALLS_H

#include "ctl/backend/ptrace/registers.h"

/* Whether an EINTR from it means that it has done nothing yet. */
bool syscall_can_restart(long number);
/* Whether it sleeps with part of its data moved, and returns that if woken. */
bool syscall_can_end_short(const struct system_call *call);
/* Whether it is a blocking write of (descriptor, buffer, size). */
bool syscall_can_resume(const struct system_call *call);
bool syscall_changes_mappings(long number);

#endif
