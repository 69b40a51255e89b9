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

const struct vfork_code *plan_vfork_code(void)
{
#ifdef __x86_64__
	/* mov $58, %eax; syscall */
	static const struct vfork_code code = {
		{ 0xb8, 58, 0, 0, 0, 0x0f, 0x05 }, 7, 5
	};
#else
	/* svc #0 */
	static const struct vfork_code code = { { 0x01, 0, 0, 0xd4 }, 4, 4 };
#endif

	return &code;
}

bool plan_vfork(const u8 *code, size_t size, u64 address,
		struct xtrace_detour *detour)
{
	const struct vfork_code *call = plan_vfork_code();
	const u8 *found = memmem(code, size, call->bytes, call->size);

	if (!found)
		return false;
	*detour = (struct xtrace_detour){ .address = address + (found - code),
					  .kind = XTRACE_DETOUR_ENTRY,
					  .size = call->first_size };
	memcpy(detour->original, found, detour->size);
	return xtrace_detour_fits(detour->address, detour->size);
}

bool plan_jump(struct xtrace_detour *detour, u64 to)
{
	return NATIVE.write_patch(detour, PATCH_JUMP, to);
}
