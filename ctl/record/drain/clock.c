// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/drain/ring.h"

void window_init(struct time_window *window)
{
	*window = (struct time_window){};
	sample_clocks(&window->end);
	window->start = window->end;
}

void window_advance(struct time_window *window)
{
	u64 ns, multiplier;

	window->start = window->end;
	sample_clocks(&window->end);
	window->ticks = window->end.counter - window->start.counter;
	/* We may have moved to a CPU whose counter is behind. */
	if ((s64)window->ticks <= 0)
		window->ticks = 1;

	ns = window->end.monotonic_ns - window->start.monotonic_ns;
	window->shift = __builtin_clzll(ns | 1);
	multiplier = (ns << window->shift) / window->ticks;
	for (; multiplier > UINT32_MAX && window->shift; window->shift--)
		multiplier >>= 1;
	window->multiplier = min(multiplier, UINT32_MAX);
}

u64 window_clamp(const struct time_window *window, u64 counter)
{
	s64 offset = (s64)(counter - window->start.counter);

	if (offset <= 0)
		return window->start.monotonic_ns;
	if ((u64)offset >= window->ticks)
		return window->end.monotonic_ns;
	return window_time(window, offset);
}
