/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What the jump.h of every architecture has in common. They are all inline, so
 * that a tool on any machine can read the files of any other. Each decoder takes
 * the @size bytes of @code that load at @address.
 */
#ifndef XTRACE_JUMP_H
#define XTRACE_JUMP_H

#include "trampolines/freestanding.h"

/* Enough bytes for any decoder. */
#define XTRACE_DECODE_SIZE 24

enum xtrace_jump {
	XTRACE_JUMP_OTHER,
	/* To the target, perhaps on a condition. */
	XTRACE_JUMP_DIRECT,
	/* To the address that is stored at the target. */
	XTRACE_JUMP_THROUGH_SLOT,
	/* To where a register points, unless that is a return. Only on ARM. */
	XTRACE_JUMP_TO_REGISTER,
};

/* The 32-bit word at @index, or 0 past the end. */
static inline __u32 xtrace_code_word(const __u8 *code, size_t size,
				     size_t index)
{
	__u32 word = 0;

	if (index < size / sizeof(word))
		memcpy(&word, code + index * sizeof(word), sizeof(word));
	return word;
}

#endif
