/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A function that is nothing but an entry sled and an exit sled. */
#ifndef XTRACE_ARM64_PROBE_H
#define XTRACE_ARM64_PROBE_H

#define XTRACE_PROBE_EXIT 32

#define PROBE_NOP "\x1f\x20\x03\xd5"
#define PROBE_SLED "\x08\x00\x00\x14" \
	PROBE_NOP PROBE_NOP PROBE_NOP PROBE_NOP PROBE_NOP PROBE_NOP PROBE_NOP

#define XTRACE_PROBE_CODE PROBE_SLED PROBE_SLED "\xc0\x03\x5f\xd6"

#endif
