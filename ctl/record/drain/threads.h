/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of a process's threads, and noticing when they end. */
#ifndef XTRACE_RECORD_DRAIN_THREADS_H
#define XTRACE_RECORD_DRAIN_THREADS_H

#include "ctl/process/process.h"
#include "ctl/trace/catalog.h"
#include "ctl/util/workqueue.h"

struct threads {
	struct catalog *catalog;
	/* The process's index there. */
	u32 process;
	/* What /proc listed last, by id in our pid namespace. */
	struct map listed;
	/* The ids in recorded events, but for threads that are known to be gone. */
	struct map active;
	/* An id has turned up since the last refresh. */
	bool has_news;
	u32 generation;
	/* After a raw clone, libc still holds the parent's thread id. */
	u32 stale_tid;
	u32 true_tid;
};

/* Take note of the id in a record, and return the thread's true one. */
u32 threads_notice(struct threads *threads, u32 tid);

/* Name the threads in the catalog, and pass each that has gone to @ended. */
void threads_refresh(struct threads *threads, const struct process *process,
		     struct workqueue *queue,
		     void (*ended)(void *context, u32 tid), void *context);
void threads_release(struct threads *threads);

#endif
