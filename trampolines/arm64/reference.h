/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Searching AArch64 code for calls. All inline, as jump.h is. */
#ifndef XTRACE_ARM64_REFERENCE_H
#define XTRACE_ARM64_REFERENCE_H

#include "trampolines/arm64/instruction.h"
#include "trampolines/jump.h"
#include "trampolines/reference.h"

/* A move of a constant, less its last byte, which has the register's width. */
#define ARM64_MOVE(low, high) XTRACE_BYTES(low high "\x80")

/* The calls that turn the counter off: PR_SET_TSC with PR_TSC_SIGSEGV. */
static const struct xtrace_constant_call arm64_counter_calls[] = {
	/* mov w0, #26; mov w1, #2 */
	{ "prctl", ARM64_MOVE("\x40", "\x03"), ARM64_MOVE("\x41", "\x00") },
	/* mov w0, #SYS_prctl; mov w1, #26 */
	{ "syscall", ARM64_MOVE("\xe0", "\x14"), ARM64_MOVE("\x41", "\x03") },
	{},
};

static inline bool arm64_decode_call(const __u8 *code, __u64 address,
				     __u64 *target, bool *through_slot)
{
	__u32 word = xtrace_code_word(code, sizeof(word), 0);

	*through_slot = false;
	*target = arm64_branch_target(word, address);
	return !(address % sizeof(word)) &&
	       (arm64_is_bl(word) || arm64_is_b(word));
}

#endif
