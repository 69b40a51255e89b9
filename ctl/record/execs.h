/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Under --follow, leaving a gap for each program that a descendant runs, and that
 * ends before it can be attached.
 *
 * The kernel's process connector tells of each one exactly. Where it is silent, as in
 * a container, all that shows is that a member has reaped a child. If the member can
 * run programs, and no child that we knew has just exited, it gets the gap.
 */
#ifndef XTRACE_RECORD_EXECS_H
#define XTRACE_RECORD_EXECS_H

#include <sys/types.h>

#include "ctl/util/map.h"

struct recorder;
struct tracee;

struct execs {
	struct recorder *recorder;
	/* The connector's, or negative. */
	int socket;
	/* It has told of everything from then on; UINT64_MAX until it first speaks. */
	u64 heard_since_ns;
	/* By pid: a struct descendant. */
	struct map descendants;
	u64 seen_exit_ns;
};

void execs_init(struct execs *execs, struct recorder *recorder);
void execs_listen(struct execs *execs);
void execs_read(struct execs *execs);
void execs_release(struct execs *execs);

/* The program that process @pid runs has been attached. */
void execs_note_join(struct execs *execs, pid_t pid);
/* A member has exited that was old enough to have been watched. */
void execs_note_seen_exit(struct execs *execs);
/* @tracee has reaped a child since @since_ns. */
void execs_note_reaping(struct execs *execs, struct tracee *tracee,
			u64 since_ns);

#endif
