/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Waits in words and in JSON. Free the strings, whose names are still raw. */
#ifndef XTRACE_ANALYSIS_VIEWS_WAITS_TEXT_H
#define XTRACE_ANALYSIS_VIEWS_WAITS_TEXT_H

#include <jansson.h>

#include "ctl/analysis/calls/waits.h"
#include "ctl/trace/catalog.h"

/* "blocked", "runnable", "page_fault" or "suspended". */
const char *wait_state_name(const struct wait_cause *cause);

/* Of a block's @reason, by the numbers of the machine that recorded. NULL for none. */
char *syscall_name(const struct catalog *catalog, u32 reason);

/* "blocked in futex", "runnable" or "page fault". */
char *wait_title(const struct catalog *catalog, const struct wait_cause *cause);
/* "woken by thread 812 in cache_flush", or NULL if there is nothing to add. */
char *wait_peer_text(const struct catalog *catalog,
		     const struct wait_cause *cause);
/* Both together. */
char *wait_text(const struct catalog *catalog, const struct wait_cause *cause);

/* Add "state", and what is known of "syscall", "woken_by" and so on. */
void wait_cause_to_json(json_t *object, const struct catalog *catalog,
			const struct wait_cause *cause);
/* Add the parts of @ns, each under a key that starts with @prefix. */
void wait_sums_to_json(json_t *object, const char *prefix, u64 ns,
		       const struct wait_sums *sums);

/* The fields of a raw scheduling event. */
json_t *scheduling_json(const struct catalog *catalog,
			const struct event *event,
			const struct event_data *data);
/* Those of an observation, but for its backtrace. */
json_t *observation_json(const struct catalog *catalog,
			 const struct event *event,
			 const struct event_data *data);
/* Its frames, outermost first; NULL if it has none. */
json_t *backtrace_json(const struct catalog *catalog, u32 backtrace);

#endif
