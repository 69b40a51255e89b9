/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef XTRACE_SELFTESTS_TARGETS_REGISTERS_ARM_H
#define XTRACE_SELFTESTS_TARGETS_REGISTERS_ARM_H

/* The offsets in struct registers. */
#define AT_STATUS  52
#define AT_FPSCR   56
#define AT_DOUBLES 64

#ifndef __ASSEMBLER__

#include <sys/auxv.h>

#include "selftests/targets/registers.h"

#define STACK_MISALIGNMENT 4

#define NZCVQ		 0xf8000000
#define GREATER_OR_EQUAL 0x000f0000
/* Comparison flags, rounding mode and sticky exceptions. */
#define FPSCR_BITS 0xf0c0001f

struct registers {
	uint32_t general[13];
	uint32_t flags;
	uint32_t fpscr;
	uint64_t doubles[32];
};

_Static_assert(offsetof(struct registers, flags) == AT_STATUS, "");
_Static_assert(offsetof(struct registers, fpscr) == AT_FPSCR, "");
_Static_assert(offsetof(struct registers, doubles) == AT_DOUBLES, "");

void thumb_landing(void);

int nr_doubles;

UNTRACED static void prepare_cpu(void)
{
	nr_doubles = getauxval(AT_HWCAP) & HWCAP_ARM_VFPD32 ? 32 : 16;
}

UNTRACED static void invent(struct registers *in, int round)
{
	randomise(in->general, sizeof(in->general));
	randomise(in->doubles, nr_doubles * sizeof(*in->doubles));
	in->general[12] = (uintptr_t)thumb_landing;
	in->flags = spread(round / 2, NZCVQ) |
		    (random_word() & GREATER_OR_EQUAL);
	in->fpscr = random_word() & FPSCR_BITS;
}

UNTRACED static void compare(const struct registers *in,
			     const struct registers *out)
{
	MUST_KEEP(general);
	MUST(in->flags == (out->flags & (NZCVQ | GREATER_OR_EQUAL)));
	MUST_KEEP(fpscr);
	MUST_KEEP(doubles);
}

#endif /* __ASSEMBLER__ */
#endif
