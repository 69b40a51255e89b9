/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Putting an XRay log in time order. Its threads each write a buffer at a time,
 * so it is a row of ordered runs, which one scan finds and a heap then merges.
 */
#ifndef XTRACE_XRAY_RUNS_H
#define XTRACE_XRAY_RUNS_H

#include "ctl/util/alloc.h"
#include "ctl/xray/format.h"

#define XRAY_MAX_ARGUMENTS 16

/* An event with its arguments, in the host's byte order. */
struct xray_event {
	u64 counter;
	u32 id;
	u32 pid;
	u32 tid;
	u8 cpu;
	u8 kind;
	u8 nr_arguments;
	u64 arguments[XRAY_MAX_ARGUMENTS];
};

struct xray_run {
	/* Record numbers. */
	u64 first;
	u64 end;
	u64 counter;
};

struct xray_cursor;

struct xray_runs {
	/* The caller sets these four. */
	const char *path;
	int fd;
	u16 version;
	u64 nr_records;

	VEC(struct xray_run) runs;
	size_t nr_started;
	VEC(struct xray_cursor *) heap;
	u64 nr_taken;
};

/*
 * Show each event to @visit, in the file's order. It returns a negative errno,
 * or sets *@place, which is the event's counter, to no less than that of its
 * thread's previous event. Merging keeps that order.
 */
typedef int xray_visit_t(void *context, const struct xray_event *event,
			 u64 *place);
int xray_runs_scan(struct xray_runs *runs, xray_visit_t *visit, void *context);

/* Returns 1, 0 at the end, or a negative errno. */
int xray_runs_next(struct xray_runs *runs, struct xray_event *event);
void xray_runs_rewind(struct xray_runs *runs);
/* Leaves the descriptor open. */
void xray_runs_release(struct xray_runs *runs);

#endif
