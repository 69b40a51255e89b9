/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The threads that made no call, and where they were first found asleep. */
#ifndef XTRACE_ANALYSIS_VIEWS_SILENT_H
#define XTRACE_ANALYSIS_VIEWS_SILENT_H

#include "ctl/trace/event.h"
#include "ctl/util/map.h"

struct silent_thread {
	u32 process;
	u32 tid;
	struct sleep sleep;
	/* How many others of its process sleep in the same place, for the same. */
	u32 nr_alike;
};

/* All zeroes is a new one. */
struct silent_threads {
	VEC(struct silent_thread) list;
	/* Both by process and thread id. */
	struct map found;
	struct map callers;
};

void silent_add_event(struct silent_threads *silent, const struct event *event,
		      const struct event_data *data);
void silent_add_caller(struct silent_threads *silent, u32 process, u32 tid);
/* Leave in the list one of each kind that has made no call. */
void silent_finish(struct silent_threads *silent);
void silent_release(struct silent_threads *silent);

#endif
