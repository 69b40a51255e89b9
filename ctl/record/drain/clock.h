/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turning cycle counts into CLOCK_MONOTONIC. Each look at the rings samples both
 * clocks, and the events since the last look are interpolated between the two
 * samples. So no frequency is assumed, and no error builds up.
 */
#ifndef XTRACE_RECORD_DRAIN_CLOCK_H
#define XTRACE_RECORD_DRAIN_CLOCK_H

#include "ctl/util/clock.h"
#include "uapi/xtrace_ring.h"

struct time_window {
	struct clock_sample start;
	struct clock_sample end;
	u64 ticks;
	u64 multiplier;
	unsigned int shift;
};

void window_init(struct time_window *window);
/* Move on to the time from the window's end until now. */
void window_advance(struct time_window *window);

/* Ticks from the window's start to a record's truncated @counter. */
static inline s64 window_offset(const struct time_window *window, u64 counter)
{
	const int unused = 64 - XTRACE_COUNTER_BITS;

	return (s64)((counter - window->start.counter) << unused) >> unused;
}

/* Whether a record's counter has too few bits to be placed in the window. */
static inline bool window_is_ambiguous(const struct time_window *window)
{
	return window->ticks >> (XTRACE_COUNTER_BITS - 2);
}

/* @offset is at most the window's ticks. */
static inline u64 window_time(const struct time_window *window, u64 offset)
{
	return window->start.monotonic_ns +
	       (offset * window->multiplier >> window->shift);
}

/* The time of a whole @counter, or of the window's nearer edge. */
u64 window_clamp(const struct time_window *window, u64 counter);

#endif
