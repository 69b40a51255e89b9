// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The structs of uapi/ have one layout on every architecture: they have these
 * sizes, and no padding but what they spell out.
 */
#include <assert.h>

#pragma GCC diagnostic error "-Wpadded"
#include "uapi/xtrace.h"
#include "uapi/xtrace_ring.h"

#define ASSERT_SIZE(name, size) \
	static_assert(sizeof(struct name) == (size), "the size of " #name)

ASSERT_SIZE(xtrace_bind, 24);
ASSERT_SIZE(xtrace_map_rings, 48);
ASSERT_SIZE(xtrace_share_rings, 48);
ASSERT_SIZE(xtrace_sled, 16);
ASSERT_SIZE(xtrace_add_object, 72);
ASSERT_SIZE(xtrace_remove_object, 16);
ASSERT_SIZE(xtrace_patch, 40);
ASSERT_SIZE(xtrace_command, 8);
ASSERT_SIZE(xtrace_status, 64);
ASSERT_SIZE(xtrace_ring, 272);
ASSERT_SIZE(xtrace_record, 16);
ASSERT_SIZE(xtrace_long_record, 24);
