/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The instruction sets whose files and traces can be read, on any machine. */
#ifndef XTRACE_BINARY_ISA_H
#define XTRACE_BINARY_ISA_H

#include "ctl/util/base.h"
#include "trampolines/jump.h"
#include "trampolines/reference.h"

typedef enum xtrace_jump jump_decoder_t(const __u8 *code, size_t size,
					__u64 address, __u64 *target);

/* The layout of an event's data: integer registers, then floating-point ones. */
struct register_names {
	u8 nr_integers;
	u8 count;
	const char *names[16];
};

struct isa {
	/* For messages, and as a trace's catalog and a target triple have it. */
	const char *name;
	const char *machine;
	u16 elf_machine;
	bool is_64bit;
	/* The relocations that fill the GOT with a function's address. */
	u32 slot_relocations[2];
	/* The one that fills it with what the resolver at its addend returns. */
	u32 ifunc_relocation;

	struct register_names arguments;
	struct register_names results;
	const struct abi *abi;

	/* Of an entry, exit or tail sled. */
	u8 sled_size;
	bool (*is_sled)(__u8 kind, const __u8 *code, size_t size);
	jump_decoder_t *decode_jump;
	/* Sees through a PLT entry, or a linker's veneer. */
	jump_decoder_t *decode_detour;
	/* The calls that turn the counter off; NULL where Linux has none. */
	const struct xtrace_constant_call *counter_calls;
	xtrace_call_decoder_t *decode_call;
	/* Its compilers may mark a tail call as an exit. */
	bool has_jumps_after_exits;
	/* GCC can make sleds and pads for it. Then there is this, too. */
	bool has_gcc_sleds;
	int (*pushed_at_entry)(const __u8 *code, size_t size);
	bool has_dotnet;
	/* --waits and --uprobes work. */
	bool has_bpf;
};

/* These return NULL for one that xtrace does not know. */
const struct isa *isa_of_elf(u16 elf_machine, bool is_64bit);
/* From a catalog's machine, or a compiler's target triple. */
const struct isa *isa_named(const char *machine);

/* The one that this program runs, and so the only one that it can trace. */
const struct isa *isa_native(void);

#endif
