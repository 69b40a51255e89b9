/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Waiting for descriptors, with a timeout finer than a millisecond. */
#ifndef XTRACE_UTIL_LOOP_H
#define XTRACE_UTIL_LOOP_H

#include <signal.h>

#include "ctl/util/base.h"

/* Embed it, and find the owner with container_of(). */
struct watch {
	int fd;
	/* NULL if it is enough to end the wait. */
	void (*ready)(struct watch *watch);
};

struct loop {
	int epoll;
};

int loop_open(struct loop *loop);
void loop_close(struct loop *loop);
int loop_add(struct loop *loop, struct watch *watch);
void loop_remove(struct loop *loop, struct watch *watch);

/* The signals that would end or stop a tracer before it has cleaned up. */
void loop_usual_signals(sigset_t *mask);
/* Block @mask, and make @watch a signalfd for it. @old_mask may be NULL. */
int loop_add_signals(struct loop *loop, struct watch *watch,
		     const sigset_t *mask, sigset_t *old_mask);

/*
 * Wait, and serve the ready watches. They may add and remove watches. Returns
 * whether more may be ready.
 */
bool loop_wait(struct loop *loop, u64 timeout_ns);

#endif
