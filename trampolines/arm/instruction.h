/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The few A32 instructions that stand around sleds; Thumb code has none. All
 * inline, so that a tool on any machine can read ARM files.
 */
#ifndef XTRACE_ARM_INSTRUCTION_H
#define XTRACE_ARM_INSTRUCTION_H

#include "trampolines/freestanding.h"

#define ARM_SLED_SIZE 28

/* Opcodes lack their condition, which is an instruction's top four bits. */
#define ARM_CONDITION 0xf0000000U
#define ARM_ALWAYS    0xe0000000U
#define ARM_B	      0x0a000000U
#define ARM_BL	      0x0b000000U
#define ARM_PUSH      0x092d0000U
#define ARM_POP	      0x08bd0000U

#define ARM_BRANCH_FIELD 0x00ffffffU
#define ARM_PC_AHEAD	 8

#define ARM_LINK_REGISTER   14
#define ARM_PROGRAM_COUNTER 15

/* nop, or before ARMv6K "mov r0, r0". */
static inline bool arm_is_nop(__u32 word)
{
	return word == 0xe320f000 || word == 0xe1a00000;
}

static inline __u32 arm_branch(__u32 opcode, __u64 from, __u64 to)
{
	return opcode | ((to - from - ARM_PC_AHEAD) >> 2 & ARM_BRANCH_FIELD);
}

static inline __u32 arm_branch_target(__u32 word, __u32 address)
{
	return address + ARM_PC_AHEAD + (__u32)((__s32)(word << 8) >> 6);
}

enum arm_exit {
	ARM_EXIT_UNKNOWN,
	ARM_EXIT_RETURN,
	ARM_EXIT_DIRECT,
	/* To the address in arm_exit_register(). */
	ARM_EXIT_REGISTER,
	ARM_EXIT_BREAKPOINT,
};

static inline __u32 arm_exit_register(__u32 word)
{
	return word & 15;
}

/* How many bytes @word pops along with the program counter, or 0. */
static inline __u32 arm_exit_pops(__u32 word)
{
	__u32 size = 0;

	/* ldr pc, [sp], #4 */
	if ((word & ~ARM_CONDITION) == 0x049df004)
		return 4;
	if ((word & 0x0fff8000) != (ARM_POP | 1U << ARM_PROGRAM_COUNTER))
		return 0;
	for (__u32 registers = word & 0xffff; registers; registers >>= 1)
		size += (registers & 1) * 4;
	return size;
}

/* How the instruction after an exit sled leaves, if its condition holds. */
static inline enum arm_exit arm_decode_exit(__u32 word)
{
	if ((word & ARM_CONDITION) > ARM_ALWAYS)
		return ARM_EXIT_UNKNOWN;
	if ((word & 0x0f000000) == ARM_B)
		return ARM_EXIT_DIRECT;
	if (arm_exit_pops(word))
		return ARM_EXIT_RETURN;
	/* bx, and "mov pc". */
	if ((word & 0x0ffffff0) == 0x012fff10 ||
	    (word & 0x0ffffff0) == 0x01a0f000)
		return arm_exit_register(word) == ARM_LINK_REGISTER ?
			       ARM_EXIT_RETURN : ARM_EXIT_REGISTER;
	/* udf, which Linux's debuggers and uprobes use, and bkpt. */
	if ((word & 0x0ff000f0) == 0x07f000f0 ||
	    (word & 0x0ff000f0) == 0x01200070)
		return ARM_EXIT_BREAKPOINT;
	return ARM_EXIT_UNKNOWN;
}

#endif
