/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a sleep can be a wait for work, by its system call and its libc function. */
#ifndef XTRACE_ANALYSIS_FINDING_IDLE_H
#define XTRACE_ANALYSIS_FINDING_IDLE_H

#include "ctl/trace/catalog.h"
#include "ctl/trace/event.h"

enum sleep_kind {
	/* On a futex or a descriptor of which no more is known. */
	SLEEP_UNCLEAR,
	/* It may be for want of work, or a part of the work. */
	SLEEP_ON_TIMER,
	/* For a message, a connection, a signal or a condition. */
	SLEEP_FOR_EVENT,
	/* For a lock, a disk or room to write: never for work. */
	SLEEP_FOR_RESOURCE,
};

/* What has been looked up so far. All zeroes but for the catalog is a new one. */
struct sleep_kinds {
	const struct catalog *catalog;
	struct map syscalls;
	struct map backtraces;
};

enum sleep_kind sleep_kind_of(struct sleep_kinds *kinds,
			      const struct sleep *sleep);
/* Whether a running thread is asking for work, as a saturated loop does. */
bool backtrace_is_polling(struct sleep_kinds *kinds, u32 backtrace);
/* Whether it is in one of xtrace's own stubs. */
bool backtrace_is_tracing(struct sleep_kinds *kinds, u32 backtrace);
void sleep_kinds_release(struct sleep_kinds *kinds);

/* A sleep of which only the @reason of EVENT_BLOCK is known. */
static inline struct sleep bare_sleep(u32 reason)
{
	return (struct sleep){ .reason = reason,
			       .backtrace = NO_BACKTRACE,
			       .file = NO_LABEL };
}

#endif
