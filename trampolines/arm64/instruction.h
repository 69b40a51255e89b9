/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The few A64 instructions that stand around sleds. All inline, so that a tool
 * on any machine can read AArch64 files.
 */
#ifndef XTRACE_ARM64_INSTRUCTION_H
#define XTRACE_ARM64_INSTRUCTION_H

#include "trampolines/freestanding.h"

#define ARM64_SLED_SIZE 32

#define ARM64_NOP 0xd503201fU
#define ARM64_B	  0x14000000U
#define ARM64_BL  0x94000000U

#define ARM64_BRANCH_FIELD 0x03ffffffU

static inline bool arm64_is_b(__u32 word)
{
	return (word & ~ARM64_BRANCH_FIELD) == ARM64_B;
}

static inline bool arm64_is_bl(__u32 word)
{
	return (word & ~ARM64_BRANCH_FIELD) == ARM64_BL;
}

static inline __u32 arm64_branch(__u32 opcode, __u64 from, __u64 to)
{
	return opcode | ((to - from) >> 2 & ARM64_BRANCH_FIELD);
}

static inline __u64 arm64_branch_target(__u32 word, __u64 address)
{
	return address + (__u64)(__s64)((__s32)(word << 6) >> 4);
}

enum arm64_exit {
	ARM64_EXIT_UNKNOWN,
	ARM64_EXIT_RETURN,
	ARM64_EXIT_DIRECT,
	/* To the address in arm64_exit_register(). */
	ARM64_EXIT_REGISTER,
	/* To an address that has yet to be authenticated. */
	ARM64_EXIT_SIGNED,
	ARM64_EXIT_BREAKPOINT,
};

/* How the instruction after an exit or tail sled leaves its function. */
static inline enum arm64_exit arm64_decode_exit(__u32 word)
{
	if (arm64_is_b(word))
		return ARM64_EXIT_DIRECT;
	/* ret, and retaa or retab. */
	if ((word & 0xfffffc1f) == 0xd65f0000 ||
	    (word & 0xfffffbff) == 0xd65f0bff)
		return ARM64_EXIT_RETURN;
	if ((word & 0xfffffc1f) == 0xd61f0000)
		return ARM64_EXIT_REGISTER;
	/* braa, brab, braaz and brabz. */
	if ((word & 0xfefff800) == 0xd61f0800)
		return ARM64_EXIT_SIGNED;
	if ((word & 0xffe0001f) == 0xd4200000)
		return ARM64_EXIT_BREAKPOINT;
	return ARM64_EXIT_UNKNOWN;
}

static inline __u32 arm64_exit_register(__u32 word)
{
	return word >> 5 & 31;
}

#endif
