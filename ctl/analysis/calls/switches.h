/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which functions are off in which processes, or when they last were. */
#ifndef XTRACE_ANALYSIS_CALLS_SWITCHES_H
#define XTRACE_ANALYSIS_CALLS_SWITCHES_H

#include "ctl/trace/event.h"
#include "ctl/util/map.h"

#define STILL_OFF UINT64_MAX

/* Shedding and unpatching begin and end independently of each other. */
struct off_until {
	u64 shed;
	u64 unpatched;
};

struct function_switch {
	struct off_until off_until;
	/* A struct off_until for each process that has had an event of its own. */
	struct map exceptions;
};

/* All zeroes has every function on. */
struct switches {
	VEC(struct function_switch) functions;
};

/* Take an EVENT_FUNCTION_OFF or _ON. */
void switches_feed(struct switches *switches, const struct event *event,
		   u64 now);
void switches_end_process(struct switches *switches, u32 process);
void switches_release(struct switches *switches);

/* Before this, events of @function may be missing. 0 if it was never off. */
static inline u64 switches_off_until(const struct switches *switches,
				     u32 process, u32 function)
{
	const struct function_switch *state;
	const struct off_until *until;

	if (likely(function >= switches->functions.count))
		return 0;
	state = &switches->functions.items[function];
	until = map_get(&state->exceptions, process) ?: &state->off_until;
	return max(until->shed, until->unpatched);
}

#endif
