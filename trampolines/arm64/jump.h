/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Where the AArch64 code after a sled leads. */
#ifndef XTRACE_ARM64_JUMP_H
#define XTRACE_ARM64_JUMP_H

#include "trampolines/arm64/instruction.h"
#include "trampolines/jump.h"

/* Every kind of sled starts with a branch over the rest of it. */
static inline bool arm64_is_sled(__u8 kind, const __u8 *code, size_t size)
{
	return (xtrace_code_word(code, size, 0) & ~0xfU) == ARM64_B;
}

static inline enum xtrace_jump arm64_decode_jump(const __u8 *code, size_t size,
						 __u64 address, __u64 *target)
{
	__u32 word = xtrace_code_word(code, size, 0);

	switch (arm64_decode_exit(word)) {
	case ARM64_EXIT_DIRECT:
		*target = arm64_branch_target(word, address);
		return XTRACE_JUMP_DIRECT;
	case ARM64_EXIT_REGISTER:
	case ARM64_EXIT_SIGNED:
		return XTRACE_JUMP_TO_REGISTER;
	default:
		return XTRACE_JUMP_OTHER;
	}
}

/* What a linker puts in a branch's way: a PLT entry, or a veneer for its range. */
static inline enum xtrace_jump
arm64_decode_detour(const __u8 *code, size_t size, __u64 address, __u64 *target)
{
	const __u32 bti_c = 0xd503245f, br_x16 = 0xd61f0200;
	size_t at = xtrace_code_word(code, size, 0) == bti_c;
	__u32 first = xtrace_code_word(code, size, at);
	__u32 second = xtrace_code_word(code, size, at + 1);
	__u32 third = xtrace_code_word(code, size, at + 2);
	__s64 pages =
		4 * ((__s32)(first << 8) >> 13) + (__s32)(first >> 29 & 3);
	__u64 offset = second >> 10 & 0xfff;

	/* ldr x16, .+8 */
	if (first == 0x58000050 && second == br_x16) {
		*target = (__u64)xtrace_code_word(code, size, at + 3) << 32 |
			  third;
		return XTRACE_JUMP_DIRECT;
	}
	/* adrp x16, page */
	if ((first & 0x9f00001f) != 0x90000010)
		return XTRACE_JUMP_OTHER;
	*target = ((address + 4 * at) & ~0xfffULL) + 4096 * pages;
	/* ldr x17, [x16, offset]; add x16, x16, offset */
	if ((second & 0xffc003ff) == 0xf9400211 &&
	    (third & 0xffc003ff) == 0x91000210) {
		*target += 8 * offset;
		return XTRACE_JUMP_THROUGH_SLOT;
	}
	/* add x16, x16, offset */
	if ((second & 0xffc003ff) == 0x91000210 && third == br_x16) {
		*target += offset;
		return XTRACE_JUMP_DIRECT;
	}
	return XTRACE_JUMP_OTHER;
}

#endif
