// SPDX-License-Identifier: GPL-2.0-or-later
#include <link.h>

#include "ctl/binary/dwarf/placement.h"
#include "ctl/binary/isa.h"
#include "trampolines/arm/jump.h"
#include "trampolines/arm64/jump.h"
#include "trampolines/arm64/reference.h"
#include "trampolines/x86_64/reference.h"

static const struct isa isas[] = {
	{
		.name = "x86-64",
		.machine = "x86_64",
		.elf_machine = EM_X86_64,
		.is_64bit = true,
		.slot_relocations = { R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT },
		.ifunc_relocation = R_X86_64_IRELATIVE,
		.arguments = { 6,
			       14,
			       { "rdi", "rsi", "rdx", "rcx", "r8", "r9", "xmm0",
				 "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",
				 "xmm7" } },
		.results = { 2, 4, { "rax", "rdx", "xmm0", "xmm1" } },
		.abi = &sysv_abi,
		.sled_size = X86_SLED_SIZE,
		.is_sled = x86_is_sled,
		.decode_jump = x86_decode_jump,
		.decode_detour = x86_decode_plt,
		.counter_calls = x86_counter_calls,
		.decode_call = x86_decode_call,
		.has_gcc_sleds = true,
		.pushed_at_entry = x86_pushed_at_entry,
		.has_dotnet = true,
		.has_bpf = true,
	},
	{
		.name = "AArch64",
		.machine = "aarch64",
		.elf_machine = EM_AARCH64,
		.is_64bit = true,
		.slot_relocations = { R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT },
		.ifunc_relocation = R_AARCH64_IRELATIVE,
		.arguments = { 8,
			       16,
			       { "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7",
				 "d0", "d1", "d2", "d3", "d4", "d5", "d6",
				 "d7" } },
		.results = { 2, 6, { "x0", "x1", "d0", "d1", "d2", "d3" } },
		.abi = &aapcs64_abi,
		.sled_size = ARM64_SLED_SIZE,
		.is_sled = arm64_is_sled,
		.decode_jump = arm64_decode_jump,
		.decode_detour = arm64_decode_detour,
		.counter_calls = arm64_counter_calls,
		.decode_call = arm64_decode_call,
		.has_jumps_after_exits = true,
		.has_bpf = true,
	},
	{
		.name = "32-bit ARM",
		.machine = "arm",
		.elf_machine = EM_ARM,
		.slot_relocations = { R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT },
		.ifunc_relocation = R_ARM_IRELATIVE,
		.arguments = { 4,
			       12,
			       { "r0", "r1", "r2", "r3", "d0", "d1", "d2", "d3",
				 "d4", "d5", "d6", "d7" } },
		.results = { 2, 6, { "r0", "r1", "d0", "d1", "d2", "d3" } },
		.abi = &aapcs32_abi,
		.sled_size = ARM_SLED_SIZE,
		.is_sled = arm_is_sled,
		.decode_jump = arm_decode_jump,
		.decode_detour = arm_decode_detour,
		.has_jumps_after_exits = true,
	},
};

const struct isa *isa_of_elf(u16 elf_machine, bool is_64bit)
{
	for (size_t i = 0; i < ARRAY_SIZE(isas); i++)
		if (isas[i].elf_machine == elf_machine &&
		    isas[i].is_64bit == is_64bit)
			return &isas[i];
	return NULL;
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

const struct isa *isa_named(const char *machine)
{
	if (!machine)
		return NULL;
	if (starts_with(machine, "arm64"))
		return isa_of_elf(EM_AARCH64, true);
	if (starts_with(machine, "thumb"))
		return isa_of_elf(EM_ARM, false);
	for (size_t i = 0; i < ARRAY_SIZE(isas); i++)
		if (starts_with(machine, isas[i].machine))
			return &isas[i];
	return NULL;
}

const struct isa *isa_native(void)
{
	/* The linker's name for this program's own ELF header. */
	extern const ElfW(Ehdr) own_header asm("__ehdr_start");

	return isa_of_elf(own_header.e_machine, sizeof(long) == 8);
}
