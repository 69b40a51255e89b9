/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef XTRACE_BACKEND_PTRACE_SECCOMP_H
#define XTRACE_BACKEND_PTRACE_SECCOMP_H

#include "ctl/backend/ptrace/thread.h"

/*
 * Make sure that no seccomp filter will punish the stopped @thread for the calls
 * that we inject. Returns -EPERM, silently, if that cannot be done.
 */
int seccomp_make_way(const struct thread *thread);

#endif
