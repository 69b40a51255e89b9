// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>
#include <sys/reg.h>

#include "ctl/record/source/uprobes/branch.h"

#define PREFIX_BND 0xf2
#define REX_B	   BIT(0)
#define REX_X	   BIT(1)
/* In the fields of ModRM and SIB, these two mean something else at times. */
#define FIELD_SP 4
#define FIELD_BP 5

static u32 register_number(u32 field, bool is_extended)
{
	static const u8 places[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
				     R8,  R9,  R10, R11, R12, R13, R14, R15 };

	return places[field + 8 * is_extended] + 1;
}

/* @at is the ModRM byte of the jump that starts at @code. */
static bool decode_target(const u8 *code, const u8 *at, u8 rex,
			  union probe_cookie *cookie)
{
	u32 mode = *at >> 6, base = *at & 7;
	bool has_sib = mode != 3 && base == FIELD_SP;
	s32 displacement = 0;
	s64 total;

	at++;
	if (has_sib) {
		if ((*at >> 3 & 7) != FIELD_SP || rex & REX_X)
			cookie->index =
				register_number(*at >> 3 & 7, rex & REX_X);
		cookie->scale = *at >> 6;
		base = *at++ & 7;
	}
	if (mode == 1)
		displacement = *at - (*at & 0x80) * 2;
	else if (mode == 2 || (!mode && base == FIELD_BP))
		memcpy(&displacement, at, sizeof(displacement));

	total = displacement;
	if (mode || base != FIELD_BP) {
		cookie->base = register_number(base, rex & REX_B);
	} else if (!has_sib) {
		cookie->base = RIP + 1;
		total += at + sizeof(displacement) - code;
	}
	cookie->is_memory = mode != 3;
	cookie->displacement = total;
	return cookie->displacement == total;
}

bool branch_decode(const u8 code[BRANCH_CODE_SIZE], union probe_cookie *cookie,
		   u32 *condition)
{
	const u8 *at = code + (*code == PREFIX_BND);
	u8 rex = (*at & 0xf0) == 0x40 ? *at++ : 0;

	if (at[0] == 0xff && (at[1] >> 3 & 7) == 4)
		return decode_target(code, at + 1, rex, cookie);
	cookie->base = EFLAGS + 1;
	*condition = at[at[0] == 0x0f] & 0xf;
	return at[0] == 0x0f ? at[1] >> 4 == 8 : at[0] >> 4 == 7;
}

bool branch_is_taken(u32 condition, u64 operand)
{
	bool carry = operand & BIT(0), parity = operand & BIT(2);
	bool zero = operand & BIT(6), sign = operand & BIT(7);
	bool overflow = operand & BIT(11), less = sign != overflow;
	const bool holds[] = { overflow, carry,	 zero, carry || zero,
			       sign,	 parity, less, less || zero };

	return holds[condition / 2] != condition % 2;
}
