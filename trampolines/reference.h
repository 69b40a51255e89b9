/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* How to find calls with constant arguments in an architecture's code. */
#ifndef XTRACE_REFERENCE_H
#define XTRACE_REFERENCE_H

#include "trampolines/freestanding.h"

struct xtrace_bytes {
	const char *start;
	size_t size;
};

/* clang-format off */
#define XTRACE_BYTES(text) { text, sizeof(text) - 1 }
/* clang-format on */

/* A library function, and the instructions that load its first arguments. */
struct xtrace_constant_call {
	const char *function;
	struct xtrace_bytes first;
	struct xtrace_bytes second;
};

/* Whether the six bytes of @code start a call or a tail call, and where to. */
typedef bool xtrace_call_decoder_t(const __u8 *code, __u64 address,
				   __u64 *target, bool *through_slot);

#endif
