// SPDX-License-Identifier: GPL-2.0-or-later
/* Single detours, on this machine, for stubs that are written by hand. */
#include "ctl/binary/plan/isa.h"
#include "ctl/binary/plan/plan.h"

#ifdef __x86_64__
#define NATIVE plan_x86_64
#else
#define NATIVE plan_aarch64
#endif

bool plan_empty_function(const u8 *code, size_t size, u64 address,
			 struct xtrace_detour *detour)
{
	struct decoder decoder = {};
	struct insn insn;
	size_t at = 0;

	do {
		NATIVE.decode(&decoder, code + at, size - at, address + at,
			      &insn);
		at += insn.length;
	} while (insn.flags & INSN_STAYS && at < size);
	*detour = (struct xtrace_detour){
		.address = insn.address,
		.kind = XTRACE_DETOUR_ENTRY,
		.size = NATIVE.patch_size(&insn, PATCH_JUMP, true),
	};
	if (insn.flow != FLOW_RETURN || !detour->size ||
	    !xtrace_detour_fits(detour->address, detour->size))
		return false;

	for (; address + at < detour->address + detour->size;
	     at += insn.length) {
		if (at == size)
			return false;
		NATIVE.decode(&decoder, code + at, size - at, address + at,
			      &insn);
		if (!(insn.flags & INSN_FILLER))
			return false;
	}
	memcpy(detour->original, code + (detour->address - address),
	       detour->size);
	return true;
}

bool plan_jump(struct xtrace_detour *detour, u64 to)
{
	return NATIVE.write_patch(detour, PATCH_JUMP, to);
}
