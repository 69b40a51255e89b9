// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>

#include "ctl/record/source/uprobes/branch.h"
#include "trampolines/arm64/instruction.h"

#define ZERO_REGISTER 31
/* In struct pt_regs, after the registers, sp and pc. */
#define PSTATE 33

/* b.cond; cbz and cbnz; tbz and tbnz. */
#define TESTS_FLAGS(word) ((word) >> 24 == 0x54)
#define TESTS_ZERO(word)  (((word) & 0x7e000000) == 0x34000000)
#define TESTS_BIT(word)	  (((word) & 0x7e000000) == 0x36000000)

/* The condition is the whole instruction. */
bool branch_decode(const u8 code[BRANCH_CODE_SIZE], union probe_cookie *cookie,
		   u32 *condition)
{
	u32 word, place = ZERO_REGISTER;

	memcpy(&word, code, sizeof(word));
	if (arm64_decode_exit(word) == ARM64_EXIT_REGISTER)
		place = arm64_exit_register(word);
	else if (TESTS_FLAGS(word))
		place = PSTATE;
	else if (TESTS_ZERO(word) || TESTS_BIT(word))
		place = word & 31;
	cookie->base = place + 1;
	*condition = word;
	return place != ZERO_REGISTER;
}

static bool flags_hold(u32 code, u64 pstate)
{
	bool negative = pstate & BIT(31), zero = pstate & BIT(30);
	bool carry = pstate & BIT(29), overflow = pstate & BIT(28);
	bool no_less = negative == overflow;
	const bool holds[] = {
		zero,		carry,	 negative,	  overflow,
		carry && !zero, no_less, no_less && !zero
	};

	return code / 2 == ARRAY_SIZE(holds) || holds[code / 2] != code % 2;
}

bool branch_is_taken(u32 condition, u64 operand)
{
	bool is_wide = condition >> 31, if_set = condition & BIT(24);

	if (TESTS_FLAGS(condition))
		return flags_hold(condition & 0xf, operand);
	if (TESTS_BIT(condition))
		operand &= UINT64_C(1)
			   << (32 * is_wide + (condition >> 19 & 31));
	else if (!is_wide)
		operand = (u32)operand;
	return !!operand == if_set;
}
