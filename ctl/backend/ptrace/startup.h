/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walking a new program from its exec to just before its constructors. */
#ifndef XTRACE_BACKEND_PTRACE_STARTUP_H
#define XTRACE_BACKEND_PTRACE_STARTUP_H

#include <sys/ptrace.h>
#include <sys/types.h>

#define STARTUP_OPTIONS \
	(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)

/*
 * Our child @pid has been seized with STARTUP_OPTIONS, and is about to exec.
 * Leave it untraced and stopped by SIGSTOP. Returns -ESRCH, silently, if it ends
 * first; it is not reaped.
 */
int startup_run(pid_t pid);

#endif
