/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starting a program so that it can be traced from before its constructors. */
#ifndef XTRACE_BACKEND_PTRACE_LAUNCH_H
#define XTRACE_BACKEND_PTRACE_LAUNCH_H

#include <signal.h>
#include <sys/types.h>

struct launch;

/*
 * Run @argv, with the signal mask @mask, until its libraries are mapped and its
 * first thread is set up, and hold it there. Either backend can attach to it
 * then. Returns -ENOENT if there is no such program.
 */
int launch_start(char *const argv[], const sigset_t *mask,
		 struct launch **launch);
pid_t launch_pid(const struct launch *launch);

/* Let it run, as an ordinary child, or kill and reap it. Both free @launch. */
int launch_release(struct launch *launch);
void launch_abort(struct launch *launch);

#endif
