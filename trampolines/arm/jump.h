/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Where the ARM-mode code after a sled leads. A jump into Thumb code has an odd
 * target, which no function with sleds has.
 */
#ifndef XTRACE_ARM_JUMP_H
#define XTRACE_ARM_JUMP_H

#include "trampolines/arm/instruction.h"
#include "trampolines/jump.h"

static inline bool arm_is_sled(__u8 kind, const __u8 *code, size_t size)
{
	return xtrace_code_word(code, size, 0) == 0xea000005;
}

static inline enum xtrace_jump arm_decode_jump(const __u8 *code, size_t size,
					       __u64 address, __u64 *target)
{
	__u32 word = xtrace_code_word(code, size, 0);

	switch (arm_decode_exit(word)) {
	case ARM_EXIT_DIRECT:
		*target = arm_branch_target(word, address);
		return XTRACE_JUMP_DIRECT;
	case ARM_EXIT_REGISTER:
		return XTRACE_JUMP_TO_REGISTER;
	default:
		return XTRACE_JUMP_OTHER;
	}
}

static inline __u32 arm_rotated_operand(__u32 word)
{
	__u32 byte = word & 0xff, places = 2 * (word >> 8 & 15);

	return byte >> places | byte << (-places & 31);
}

/* Follow one step of a linker's sum in @ip. False for any other instruction. */
static inline bool arm_step_sum(const __u8 *code, size_t size, size_t at,
				__u32 pc, __u32 *ip)
{
	__u32 word = xtrace_code_word(code, size, at);
	__u32 half = (word >> 4 & 0xf000) | (word & 0xfff);

	if ((word & 0xfffff000) == 0xe28fc000) /* add ip, pc, operand */
		*ip = pc + arm_rotated_operand(word);
	else if ((word & 0xfffffff3) == 0xe59fc000) /* ldr ip, [pc, near] */
		*ip = xtrace_code_word(code, size, at + 2 + (word & 15) / 4);
	else if ((word & 0xfff0f000) == 0xe300c000) /* movw ip, half */
		*ip = half;
	else if (at && (word & 0xfff0f000) == 0xe340c000) /* movt ip, half */
		*ip = half << 16 | (*ip & 0xffff);
	else if (at && (word & 0xfffff000) == 0xe28cc000) /* add ip, operand */
		*ip += arm_rotated_operand(word);
	else if (at &&
		 (word == 0xe08cc00f || word == 0xe08fc00c)) /* add ip, pc */
		*ip += pc;
	else
		return false;
	return true;
}

/*
 * What a linker puts in a branch's way: a PLT entry, or a veneer for its range or
 * for a change to Thumb.
 */
static inline enum xtrace_jump arm_decode_detour(const __u8 *code, size_t size,
						 __u64 address, __u64 *target)
{
	__u32 pc = address + ARM_PC_AHEAD, ip = 0, last;
	size_t at = 0;

	for (; arm_step_sum(code, size, at, pc, &ip); pc += 4)
		at++;
	last = xtrace_code_word(code, size, at);

	if (at &&
	    (last & 0xffdff000) == 0xe59cf000) { /* ldr pc, [ip, offset] */
		*target = ip + (last & 0xfff);
		return XTRACE_JUMP_THROUGH_SLOT;
	}
	if (!at && last == 0xe51ff004) /* ldr pc, .+4 */
		*target = xtrace_code_word(code, size, 1);
	else if (at && last == 0xe12fff1c) /* bx ip */
		*target = ip;
	else if (at && last == 0xe08ff00c) /* add pc, ip */
		*target = pc + ip;
	else
		return XTRACE_JUMP_OTHER;
	return XTRACE_JUMP_DIRECT;
}

#endif
