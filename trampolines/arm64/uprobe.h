/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What placing a uprobe needs to know of the instruction set. */
#ifndef XTRACE_TRAMPOLINES_UPROBE_H
#define XTRACE_TRAMPOLINES_UPROBE_H

#include "trampolines/arm64/instruction.h"

/* The kernel's error for an instruction that it cannot probe. */
#define UPROBE_REFUSED EINVAL

static inline bool is_breakpoint(__u32 first_word)
{
	return arm64_decode_exit(first_word) == ARM64_EXIT_BREAKPOINT;
}

/*
 * Not with a load from a literal, which kernels before 6.1.114 emulate as if the
 * address were their own; nor with a breakpoint.
 */
static inline bool uprobe_can_step(__u32 first_word)
{
	return (first_word & 0x3b000000) != 0x18000000 &&
	       !is_breakpoint(first_word);
}

/* A branch of any kind, adr or adrp takes no second trap. */
static inline bool uprobe_is_emulated(__u32 first_word)
{
	return (first_word & 0x5c000000) == 0x14000000 ||
	       first_word >> 24 == 0x54 || first_word >> 24 == 0xd6 ||
	       (first_word & 0x1f000000) == 0x10000000;
}

#endif
