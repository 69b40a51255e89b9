/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For each registers-ARCH.h, which has the struct registers that its assembly
 * loads and stores, STACK_MISALIGNMENT, prepare_cpu(), invent() and compare().
 */
#ifndef XTRACE_SELFTESTS_TARGETS_REGISTERS_H
#define XTRACE_SELFTESTS_TARGETS_REGISTERS_H

#include <stddef.h>
#include <stdint.h>

#include "selftests/targets/serve.h"

#define MUST_KEEP(field) \
	MUST(!memcmp(&in->field, &out->field, sizeof(in->field)))

UNTRACED static inline uint64_t random_word(void)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return state ^ state >> 29;
}

UNTRACED static inline void randomise(void *bytes, size_t size)
{
	while (size--)
		((uint8_t *)bytes)[size] = random_word() >> 32;
}

/* The @nth of the subsets of @mask's bits. */
UNTRACED static inline uint64_t spread(int nth, uint64_t mask)
{
	uint64_t subset = 0;

	while (nth--)
		subset = (subset - mask) & mask;
	return subset;
}

#endif
