// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "code.h"

static void add32(__u8 *field, __s32 addend)
{
	__u32 value;

	memcpy(&value, field, sizeof(value));
	value += addend;
	memcpy(field, &value, sizeof(value));
}

static void add64(__u8 *field, __u64 addend)
{
	__u64 value;

	memcpy(&value, field, sizeof(value));
	value += addend;
	memcpy(field, &value, sizeof(value));
}

void xtrace_code_relocate(const struct xtrace_arena *arena, __u8 *code)
{
	const struct xtrace_fixup *fixup;

	for (fixup = xtrace_fixups; fixup->kind != FIXUP_END; fixup++) {
		__u8 *field = code + fixup->offset;

		if (fixup->kind == FIXUP_RSEQ)
			add32(field, arena->header.rseq_offset);
		else if (fixup->kind == FIXUP_TID)
			add32(field, arena->header.tid_offset);
		else
			add64(field, arena->address);
	}
}
