/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef XTRACE_SELFTESTS_TARGETS_REGISTERS_ARM64_H
#define XTRACE_SELFTESTS_TARGETS_REGISTERS_ARM64_H

/* The offsets in struct registers. */
#define AT_STATUS  240
#define AT_FPCR	   248
#define AT_FPSR	   256
#define AT_VECTORS 272

/* The probes have pages of their own, whatever the page size. */
#define PROBE_PAGES_SIZE 65536

#ifndef __ASSEMBLER__

#include <sys/auxv.h>
#include <sys/mman.h>

#include "selftests/targets/registers.h"

/* The CPU allows none. */
#define STACK_MISALIGNMENT 0

#define NZCV		 0xf0000000
#define ROUNDING_MODE	 0x00c00000
#define FLOAT_EXCEPTIONS 0x0000001f

struct registers {
	uint64_t general[30];
	uint64_t flags;
	uint64_t fpcr;
	uint64_t fpsr;
	uint8_t vectors[32][16] __attribute__((aligned(16)));
};

_Static_assert(offsetof(struct registers, flags) == AT_STATUS, "");
_Static_assert(offsetof(struct registers, fpcr) == AT_FPCR, "");
_Static_assert(offsetof(struct registers, fpsr) == AT_FPSR, "");
_Static_assert(offsetof(struct registers, vectors) == AT_VECTORS, "");

extern char probe_pages[], landing[];

/* The C library's start files would keep the linker from asking for BTI. */
UNTRACED static void prepare_cpu(void)
{
	if (getauxval(AT_HWCAP2) & HWCAP2_BTI)
		MUST(!mprotect(probe_pages, PROBE_PAGES_SIZE,
			       PROT_READ | PROT_EXEC | PROT_BTI));
}

UNTRACED static void invent(struct registers *in, int round)
{
	randomise(in->general, sizeof(in->general));
	randomise(in->vectors, sizeof(in->vectors));
	in->general[16] = (uintptr_t)landing;
	in->flags = spread(round, NZCV);
	in->fpcr = random_word() & ROUNDING_MODE;
	in->fpsr = random_word() & FLOAT_EXCEPTIONS;
}

UNTRACED static void compare(const struct registers *in,
			     const struct registers *out)
{
	MUST_KEEP(general);
	MUST_KEEP(flags);
	MUST_KEEP(fpcr);
	MUST_KEEP(fpsr);
	MUST_KEEP(vectors);
}

#endif /* __ASSEMBLER__ */
#endif
