/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A function that is nothing but an entry sled and an exit sled. */
#ifndef XTRACE_ARM_PROBE_H
#define XTRACE_ARM_PROBE_H

#define XTRACE_PROBE_EXIT 28

#define PROBE_NOP "\x00\xf0\x20\xe3"
#define PROBE_SLED "\x05\x00\x00\xea" \
	PROBE_NOP PROBE_NOP PROBE_NOP PROBE_NOP PROBE_NOP PROBE_NOP

#define XTRACE_PROBE_CODE PROBE_SLED PROBE_SLED "\x1e\xff\x2f\xe1"

#endif
