/* SPDX-License-Identifier: GPL-2.0-only */
/* The test's side of selftests/targets/ticker.c. */
#ifndef XTRACE_SELFTESTS_BEHAVIOUR_TICKER_H
#define XTRACE_SELFTESTS_BEHAVIOUR_TICKER_H

#include <stdlib.h>

#include "selftests/lib/check.h"
#include "selftests/lib/events.h"
#include "selftests/lib/served.h"

/* With @waiter, a second thread sleeps in epoll_wait() throughout. */
static inline struct process *ticker_start(const char *name, bool waiter)
{
	struct process *target = served_start(name);

	if (waiter)
		ask(target, "start_waiter", 0);
	/* Microseconds. An emulated guest would get nothing else done. */
	ask(target, "start_signals", getenv("XTRACE_MODULE") ? 5000 : 200);
	return target;
}

static inline void ticker_compute(struct process *target)
{
	ask(target, "compute", 0);
}

/* Ends that, and returns the count of ticks once @more have come. */
static inline long ticker_rest(struct process *target, long more)
{
	ask(target, "ticks", more);
	return answer(target);
}

/* How many ticks from @first up to @end the trace has. None may be out of turn. */
static inline u64 ticks_in_trace(u64 first, u64 end)
{
	struct seen_trace *trace = trace_load_whole("xtrace.data");
	u64 next = 0, count = 0;

	vec_for_each(call, &trace->calls) {
		if (strcmp(call->function, "tick") != 0)
			continue;
		if (next && call->argument != next)
			fail_test("tick %" PRIu64 " is missing", next);
		next = call->argument + 1;
		count += call->outcome == CALL_RETURNED &&
			 call->argument >= first && call->argument < end;
	}
	trace_unload(trace);
	return count;
}

/* It must have had every signal, and end well. */
static inline void ticker_finish(struct process *target)
{
	if (ask(target, "stop_signals", 0) || process_wait(target))
		process_fail(target, "lost a signal, or failed");
}

#endif
