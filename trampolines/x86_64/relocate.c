// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "code.h"

static void add32(__u8 *field, __s32 addend)
{
	__u32 value;

	memcpy(&value, field, sizeof(value));
	value += addend;
	memcpy(field, &value, sizeof(value));
}

#define CPUID_FEATURES	7
#define RDPID_BIT	22

static void ask_cpu(__u32 leaf, __u32 *eax, __u32 *ecx)
{
	__asm__("cpuid"
		: "=a"(*eax), "=c"(*ecx)
		: "a"(leaf), "c"(0)
		: "ebx", "edx");
}

/* Ask the CPU, so that the module and xtracectl render the same code. */
static bool cpu_has_rdpid(void)
{
	/* A hypervisor makes the question slow. */
	static int known;
	int answer = __atomic_load_n(&known, __ATOMIC_RELAXED);
	__u32 last_leaf, features = 0, unused;

	if (answer)
		return answer > 0;
	ask_cpu(0, &last_leaf, &unused);
	if (last_leaf >= CPUID_FEATURES)
		ask_cpu(CPUID_FEATURES, &unused, &features);
	answer = (features >> RDPID_BIT) & 1 ? 1 : -1;
	__atomic_store_n(&known, answer, __ATOMIC_RELAXED);
	return answer > 0;
}

const __u8 *xtrace_code_for(const struct xtrace_arena *arena)
{
	return xtrace_code_of(arena)->bytes;
}

void xtrace_code_relocate(const struct xtrace_arena *arena, __u8 *code)
{
	static const __u8 rdpid[] = { 0xf3, 0x0f, 0xc7, 0xf9 };
	static const __u8 rdtsc[] = { 0x0f, 0x31 };
	const struct xtrace_fixup *fixup =
		xtrace_code_of(arena)->fixups;

	for (; fixup->kind != FIXUP_END; fixup++) {
		__u8 *field = code + fixup->offset;

		if (fixup->kind == FIXUP_RSEQ)
			add32(field, arena->header.rseq_offset);
		else if (fixup->kind == FIXUP_TID)
			add32(field, arena->header.tid_offset);
		else if (fixup->kind == FIXUP_ARENA)
			xtrace_add64(field, arena->address);
		else if (fixup->kind == FIXUP_RDPID && cpu_has_rdpid())
			memcpy(field, rdpid, sizeof(rdpid));
		else if (fixup->kind == FIXUP_RDTSC && cpu_has_rdpid())
			memcpy(field, rdtsc, sizeof(rdtsc));
	}
}
