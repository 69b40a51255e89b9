/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What placing a uprobe needs to know of the instruction set. */
#ifndef XTRACE_TRAMPOLINES_UPROBE_H
#define XTRACE_TRAMPOLINES_UPROBE_H

#include "trampolines/freestanding.h"

/* The kernel's own ENOTSUPP, for an instruction that it cannot probe. */
#define UPROBE_REFUSED 524

static inline bool is_breakpoint(__u32 first_word)
{
	return (__u8)first_word == 0xcc;
}

/*
 * Not with a VEX or EVEX prefix, after which some kernels take the opcode for a
 * jump's and emulate that; nor with a lock prefix or a breakpoint.
 */
static inline bool uprobe_can_step(__u32 first_word)
{
	__u8 first_byte = first_word;

	return first_byte != 0xc4 && first_byte != 0xc5 && first_byte != 0x62 &&
	       first_byte != 0xf0 && !is_breakpoint(first_word);
}

/* A push, a nop or a direct branch takes no second trap. */
static inline bool uprobe_is_emulated(__u32 first_word)
{
	__u8 first_byte = first_word, second_byte = first_word >> 8;

	if (first_byte == 0x41)
		return second_byte >> 3 == 0x50 >> 3;
	if (first_byte == 0x0f)
		return second_byte >> 4 == 8;
	return first_byte >> 3 == 0x50 >> 3 || first_byte >> 4 == 7 ||
	       first_byte == 0x90 || first_byte == 0xe8 || first_byte == 0xe9 ||
	       first_byte == 0xeb;
}

#endif
