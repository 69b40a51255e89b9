/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where uprobes can go in an ELF file, and what makes return probes unsafe. */
#ifndef XTRACE_BINARY_PROBE_POINTS_H
#define XTRACE_BINARY_PROBE_POINTS_H

#include "ctl/binary/image.h"

enum probe_kind {
	PROBE_NONE,
	PROBE_ENTRY_ONLY,
	PROBE_PAIRED,
};

enum return_hazard {
	HAZARD_NONE,
	HAZARD_EXCEPTIONS,
	HAZARD_FIBERS,
	HAZARD_GO,
};

/*
 * Drop @image's sleds, and make its functions those that have none, followed by
 * its USDT probes as "provider:name". Returns the index of the first of those.
 */
u32 image_turn_to_probes(struct image *image);

/* How a function that is no USDT probe can be probed, and its file offset. */
enum probe_kind image_probe_point(struct image *image, u32 function,
				  u64 *offset);

int image_descriptor(struct image *image);

/* What the code of @image does that changed return addresses would break. */
enum return_hazard image_return_hazard(struct image *image, bool is_program);

#endif
