/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A function that is nothing but an entry sled and an exit sled. */
#ifndef XTRACE_ARM64_PROBE_H
#define XTRACE_ARM64_PROBE_H

#define XTRACE_PROBE_EXIT 32

#define PROBE_NOP 0x1f, 0x20, 0x03, 0xd5
#define PROBE_SLED 0x08, 0x00, 0x00, 0x14, PROBE_NOP, PROBE_NOP, PROBE_NOP, \
	PROBE_NOP, PROBE_NOP, PROBE_NOP, PROBE_NOP

#define XTRACE_PROBE_CODE { PROBE_SLED, PROBE_SLED, 0xc0, 0x03, 0x5f, 0xd6 }

#endif
