/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Searching x86-64 code without knowing where its instructions start. All
 * inline, as jump.h is.
 */
#ifndef XTRACE_X86_64_REFERENCE_H
#define XTRACE_X86_64_REFERENCE_H

#include "trampolines/x86_64/jump.h"

/* How compilers pass constants to a function. */
#define X86_FIRST_IS(low, high) "\xbf" low high "\0\0"
#define X86_SECOND_IS(low)	"\xbe" low "\0\0\0"
#define X86_SECOND_IS_ZERO	"\x31\xf6"
#define X86_THIRD_IS_ZERO	"\x31\xd2"

/* Whether the four bytes at @code may be the distance to what is referred to. */
static inline bool x86_is_distance(const __u8 *code)
{
	bool jump = code[-1] == 0xe8 || code[-1] == 0xe9;
	bool branch = code[-2] == 0x0f && (code[-1] & 0xf0) == 0x80;
	bool from_rip = (code[-1] & 0xc7) == 0x05;

	return jump || branch || from_rip;
}

/* As x86_decode_jump(), for a call or a tail call, in six bytes of @code. */
static inline bool x86_decode_call(const __u8 *code, __u64 address,
				   __u64 *target, bool *through_slot)
{
	*through_slot = code[0] == 0xff && (code[1] == 0x15 || code[1] == 0x25);
	*target = x86_rel32_target(code, 5 + *through_slot, address);
	return *through_slot || code[0] == 0xe8 || code[0] == 0xe9;
}

#endif
