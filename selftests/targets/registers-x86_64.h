/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef XTRACE_SELFTESTS_TARGETS_REGISTERS_X86_64_H
#define XTRACE_SELFTESTS_TARGETS_REGISTERS_X86_64_H

/* The offsets in struct registers. */
#define AT_GENERAL 0
#define AT_FLAGS   128
#define AT_MXCSR   136
#define AT_MASKS   192
#define AT_X87	   256
#define AT_VECTORS 384

/* The widest vectors that the CPU has. */
#define WIDTH_XMM 0
#define WIDTH_YMM 1
#define WIDTH_ZMM 2

#ifndef __ASSEMBLER__

#include "selftests/targets/registers.h"

#define STACK_MISALIGNMENT 8

/* Carry, parity, adjust, zero, sign and overflow; and those always set. */
#define ARITHMETIC_FLAGS 0x8d5UL
#define FIXED_FLAGS	 0x202UL

struct registers {
	/* The last is how far the stack pointer moved. */
	uint64_t general[16];
	uint64_t flags;
	uint64_t mxcsr;
	uint64_t masks[8] __attribute__((aligned(64)));
	long double x87[8];
	uint8_t vectors[32][64];
};

_Static_assert(offsetof(struct registers, flags) == AT_FLAGS, "");
_Static_assert(offsetof(struct registers, mxcsr) == AT_MXCSR, "");
_Static_assert(offsetof(struct registers, masks) == AT_MASKS, "");
_Static_assert(offsetof(struct registers, x87) == AT_X87, "");
_Static_assert(offsetof(struct registers, vectors) == AT_VECTORS, "");

int vector_width;

UNTRACED static void prepare_cpu(void)
{
	if (__builtin_cpu_supports("avx512f"))
		vector_width = WIDTH_ZMM;
	else if (__builtin_cpu_supports("avx"))
		vector_width = WIDTH_YMM;
}

/* What the CPU does not have stays zero. */
UNTRACED static void invent(struct registers *in, int round)
{
	int nr_vectors = vector_width == WIDTH_ZMM ? 32 : 16;

	in->flags = spread(round / 2, ARITHMETIC_FLAGS) | FIXED_FLAGS;
	/* Exceptions stay masked; the sticky bits and the rounding vary. */
	in->mxcsr = 0x1f80 | (random_word() & 0x603f);
	for (int i = 0; i < 15; i++)
		in->general[i] = random_word();
	for (int i = 0; i < 8; i++) {
		in->x87[i] = random_word();
		if (vector_width == WIDTH_ZMM)
			in->masks[i] = (uint16_t)random_word();
	}
	for (int i = 0; i < nr_vectors; i++)
		for (int at = 0; at < 16 << vector_width; at += 8)
			memcpy(&in->vectors[i][at],
			       &(uint64_t){ random_word() }, 8);
}

UNTRACED static void compare(const struct registers *in,
			     const struct registers *out)
{
	MUST_KEEP(general);
	MUST_KEEP(flags);
	MUST_KEEP(mxcsr);
	MUST_KEEP(masks);
	MUST_KEEP(vectors);
	for (int i = 0; i < 8; i++)
		MUST(in->x87[i] == out->x87[i]);
}

#endif /* __ASSEMBLER__ */
#endif
