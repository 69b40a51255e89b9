/* SPDX-License-Identifier: GPL-2.0-only */
/* A whole trace in memory, for checks that "report" is too coarse for. */
#ifndef XTRACE_SELFTESTS_LIB_EVENTS_H
#define XTRACE_SELFTESTS_LIB_EVENTS_H

#include <sys/types.h>

#include "ctl/analysis/calls/calls.h"

#define ANY_PID 0

/* What the target wrote. */
struct seen_event {
	const char *function;
	const char *object;
	u64 time;
	/* Its first register, if it has any. */
	u64 value;
	pid_t pid;
	u32 tid;
	u16 cpu;
	u8 kind;
};

struct seen_call {
	const char *function;
	u64 argument;
	u64 result;
	u32 first_tid;
	u32 last_tid;
	u32 depth;
	u8 outcome;
};

struct seen_trace {
	struct trace_reader *reader;
	const struct catalog *catalog;
	VEC(struct seen_event) events;
	/* In the order in which they ended. */
	VEC(struct seen_call) calls;
	/* Ends of calls that have no entry. */
	size_t orphans;
	size_t gaps[GAP_SHED + 1];
	u64 lost;
};

/* Fails the test if the file does not open, or if time runs backwards in it. */
struct seen_trace *trace_load(const char *path);

/* The same, and no event may be missing, save before a newcomer went live. */
struct seen_trace *trace_load_whole(const char *path);

void trace_unload(struct seen_trace *trace);

/* A NULL @function stands for all. */
size_t count_entries(const struct seen_trace *trace, const char *function,
		     pid_t pid);
size_t count_calls(const struct seen_trace *trace, const char *function,
		   enum call_outcome outcome);
size_t count_calls_at(const struct seen_trace *trace, const char *function,
		      enum call_outcome outcome, u32 depth);

#endif
