/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How fully each of a recording's functions is recorded. */
#ifndef XTRACE_RECORD_DRAIN_LEVELS_H
#define XTRACE_RECORD_DRAIN_LEVELS_H

#include "ctl/util/alloc.h"

enum level {
	LEVEL_TIMED,
	/* Never shed. It is for the recorder's own sites, and no function has it. */
	LEVEL_PINNED,
	/* Timed, and shed only if a ring is full. */
	LEVEL_KEPT,
	LEVEL_COUNTED,
	/* It is to be unpatched, and records nothing until then. */
	LEVEL_MUTED,
	LEVEL_DROPPED,
};

/* All zeroes is a new one, in which every function is timed. */
struct levels {
	/* By the catalog's function. */
	VEC(u8) all;
	u32 nr_counted;
	/* The second is part of the first. */
	u32 nr_dropped;
	u32 nr_muted;
	u64 nr_changes;
};

static inline enum level level_of(const struct levels *levels, u32 function)
{
	return function < levels->all.count ? levels->all.items[function] :
					      LEVEL_TIMED;
}

static inline bool is_dropped(const struct levels *levels, u32 function)
{
	return level_of(levels, function) >= LEVEL_MUTED;
}

static inline void levels_set(struct levels *levels, u32 function,
			      enum level level)
{
	enum level old = level_of(levels, function);

	if (level == old)
		return;
	levels->all.count = max(levels->all.count, (size_t)function + 1);
	vec_reserve(&levels->all, levels->all.count);
	levels->all.items[function] = level;
	levels->nr_counted += (level == LEVEL_COUNTED) - (old == LEVEL_COUNTED);
	levels->nr_dropped += (level >= LEVEL_MUTED) - (old >= LEVEL_MUTED);
	levels->nr_muted += (level == LEVEL_MUTED) - (old == LEVEL_MUTED);
	levels->nr_changes++;
}

#endif
