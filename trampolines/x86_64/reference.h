/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Searching x86-64 code without knowing where its instructions start. All
 * inline, as jump.h is.
 */
#ifndef XTRACE_X86_64_REFERENCE_H
#define XTRACE_X86_64_REFERENCE_H

#include "trampolines/reference.h"
#include "trampolines/x86_64/jump.h"

/* How compilers pass constants to a function. */
#define X86_FIRST_IS(low, high) XTRACE_BYTES("\xbf" low high "\0\0")
#define X86_SECOND_IS(low)	XTRACE_BYTES("\xbe" low "\0\0\0")
#define X86_NEXT_TWO_ARE_ZERO	XTRACE_BYTES("\x31\xf6\x31\xd2")

/* The calls that turn the counter off. */
static const struct xtrace_constant_call x86_counter_calls[] = {
	/* PR_SET_TSC with PR_TSC_SIGSEGV, and PR_SET_SECCOMP with mode 1. */
	{ "prctl", X86_FIRST_IS("\x1a", "\0"), X86_SECOND_IS("\2") },
	{ "prctl", X86_FIRST_IS("\x16", "\0"), X86_SECOND_IS("\1") },
	/* SYS_prctl with PR_SET_TSC, and SYS_seccomp with the strict mode. */
	{ "syscall", X86_FIRST_IS("\x9d", "\0"), X86_SECOND_IS("\x1a") },
	{ "syscall", X86_FIRST_IS("\x3d", "\1"), X86_NEXT_TWO_ARE_ZERO },
	{},
};

/* Whether the four bytes at @code may be the distance to what is referred to. */
static inline bool x86_is_distance(const __u8 *code)
{
	bool jump = code[-1] == 0xe8 || code[-1] == 0xe9;
	bool branch = code[-2] == 0x0f && (code[-1] & 0xf0) == 0x80;
	bool from_rip = (code[-1] & 0xc7) == 0x05;

	return jump || branch || from_rip;
}

static inline bool x86_decode_call(const __u8 *code, __u64 address,
				   __u64 *target, bool *through_slot)
{
	*through_slot = code[0] == 0xff && (code[1] == 0x15 || code[1] == 0x25);
	*target = x86_rel32_target(code, 5 + *through_slot, address);
	return *through_slot || code[0] == 0xe8 || code[0] == 0xe9;
}

#endif
