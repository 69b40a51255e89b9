/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decoding AArch64, on any machine. */
#ifndef XTRACE_BINARY_PLAN_AARCH64_DECODE_H
#define XTRACE_BINARY_PLAN_AARCH64_DECODE_H

#include "ctl/binary/plan/isa.h"

#define A64_SIZE 4

/* @width bits of @word, from bit @low up. */
static inline u32 a64_field(u32 word, int low, int width)
{
	return word >> low & (BIT(width) - 1);
}

static inline u32 a64_rd(u32 word)
{
	return a64_field(word, 0, 5);
}

static inline u32 a64_rn(u32 word)
{
	return a64_field(word, 5, 5);
}

static inline u32 a64_rm(u32 word)
{
	return a64_field(word, 16, 5);
}

static inline bool a64_is_adr(u32 word)
{
	return (word & 0x9f000000) == 0x10000000;
}

static inline bool a64_is_b_cond(u32 word)
{
	return (word & 0xff000000) == 0x54000000;
}

static inline bool a64_is_tbz(u32 word)
{
	return (word & 0x7e000000) == 0x36000000;
}

/* A load or store at a register plus a register. */
static inline bool a64_is_indexed(u32 word)
{
	return (word & 0x3b200c00) == 0x38200800;
}

void aarch64_decode(struct decoder *decoder, const u8 *bytes, size_t size,
		    u64 address, struct insn *insn);

#endif
