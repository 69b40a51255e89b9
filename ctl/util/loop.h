/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Waiting for descriptors, with a timeout finer than a millisecond. */
#ifndef XTRACE_UTIL_LOOP_H
#define XTRACE_UTIL_LOOP_H

#include <signal.h>

#include "ctl/util/base.h"

/* Embed it, and find the owner with container_of(). */
struct source {
	int fd;
	void (*ready)(struct source *source);
};

struct loop {
	int epoll;
};

int loop_open(struct loop *loop);
void loop_close(struct loop *loop);
int loop_add(struct loop *loop, struct source *source);
void loop_remove(struct loop *loop, struct source *source);

/* The signals that would end or stop a tracer before it has cleaned up. */
void loop_usual_signals(sigset_t *mask);
/* Block @mask, and make @source a signalfd for it. @old_mask may be NULL. */
int loop_add_signals(struct loop *loop, struct source *source,
		     const sigset_t *mask, sigset_t *old_mask);

/* Wait, and serve the ready sources. They may add and remove sources. */
void loop_wait(struct loop *loop, u64 timeout_ns);

#endif
