/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starting a program so that it can be traced from before its constructors. */
#ifndef XTRACE_RECORD_LAUNCH_H
#define XTRACE_RECORD_LAUNCH_H

#include <signal.h>
#include <sys/types.h>

/*
 * Run @argv, with the signal mask @mask, until its libraries are mapped and its
 * first thread is set up, and hold it there. Either backend can attach to it
 * then. Returns its pid; -ENOENT if there is no such program.
 */
pid_t launch_start(char *const argv[], const sigset_t *mask);

/* Let it run, as an ordinary child, or kill and reap it. */
int launch_release(pid_t pid);
void launch_abort(pid_t pid);

#endif
