/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A function that is nothing but an entry sled and an exit sled. */
#ifndef XTRACE_ARM_PROBE_H
#define XTRACE_ARM_PROBE_H

#define XTRACE_PROBE_EXIT 28

#define PROBE_NOP 0x00, 0xf0, 0x20, 0xe3
#define PROBE_SLED 0x05, 0x00, 0x00, 0xea, PROBE_NOP, PROBE_NOP, PROBE_NOP, \
	PROBE_NOP, PROBE_NOP, PROBE_NOP

#define XTRACE_PROBE_CODE { PROBE_SLED, PROBE_SLED, 0x1e, 0xff, 0x2f, 0xe1 }

#endif
