// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/switches.h"

static void flip(struct off_until *both, const struct event *event, u64 now)
{
	u64 *off_until = event->aux == CHANGE_BY_PRESSURE ? &both->shed :
							    &both->unpatched;

	if (event->kind == EVENT_FUNCTION_OFF)
		*off_until = STILL_OFF;
	else if (*off_until == STILL_OFF)
		*off_until = now;
}

void switches_feed(struct switches *switches, const struct event *event,
		   u64 now)
{
	struct function_switch *state;
	struct off_until *own;

	if (event->function >= switches->functions.count) {
		switches->functions.count = (size_t)event->function + 1;
		vec_reserve(&switches->functions, switches->functions.count);
	}
	state = &switches->functions.items[event->function];
	if (event->flags & EVENT_ALL_PROCESSES) {
		flip(&state->off_until, event, now);
		map_for_each(slot, &state->exceptions)
			flip(slot->value, event, now);
		return;
	}
	own = map_get(&state->exceptions, event->process);
	if (!own) {
		own = xmalloc(sizeof(*own));
		*own = state->off_until;
		map_put(&state->exceptions, event->process, own);
	}
	flip(own, event, now);
}

void switches_end_process(struct switches *switches, u32 process)
{
	vec_for_each(state, &switches->functions)
		if (state->exceptions.count)
			free(map_remove(&state->exceptions, process));
}

void switches_release(struct switches *switches)
{
	vec_for_each(state, &switches->functions)
		map_release(&state->exceptions, free);
	vec_free(&switches->functions);
}
