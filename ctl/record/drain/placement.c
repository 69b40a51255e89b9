// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/drain/placement.h"

#define REVIEW_NS (250 * NSEC_PER_MSEC)

static bool move_off(const cpu_set_t *used)
{
	cpu_set_t allowed, taken, spare;

	if (!CPU_ISSET(sched_getcpu(), used) ||
	    sched_getaffinity(0, sizeof(allowed), &allowed))
		return false;
	CPU_AND(&taken, &allowed, used);
	CPU_XOR(&spare, &allowed, &taken);
	if (!CPU_COUNT(&spare) || sched_setaffinity(0, sizeof(spare), &spare))
		return false;
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return true;
}

bool placement_review(struct placement *placement, u64 now)
{
	bool has_moved;

	if (now < placement->review_ns || !CPU_COUNT(&placement->used))
		return false;
	has_moved = move_off(&placement->used);
	*placement = (struct placement){ .review_ns = now + REVIEW_NS };
	return has_moved;
}
