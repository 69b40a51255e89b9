// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Opening and closing sleds of 32-bit instructions under running threads.
 *
 * A sled's first word is its gate, a branch over the rest. Nothing else in it
 * ever changes, and the gate only from one branch to another: ARM lets a thread
 * run such a word while it is stored, and promises the old or the new. The stub
 * has no such promise, so every thread must have seen it before its gate opens.
 */
#include "trampolines/word_sled.h"

#if XTRACE_CODE_UNIT == 4

/* A row is one word, so stubs simply follow each other. */
__u8 xtrace_stub_column(const struct xtrace_site *site)
{
	return 0;
}

static __u32 closed_gate(__u8 kind)
{
	return xtrace_branch(0, xtrace_sled_shape(kind)->size);
}

bool xtrace_sled_is_live(__u8 kind, const void *bytes)
{
	__u32 gate;

	memcpy(&gate, bytes, sizeof(gate));
	return xtrace_sled_shape(kind) && xtrace_is_branch(gate) &&
	       gate != closed_gate(kind);
}

static enum xtrace_step set_gate(struct xtrace_edit *edit, __u32 gate)
{
	memcpy(edit->sled, &gate, sizeof(gate));
	return XTRACE_STEP_LAST;
}

static enum xtrace_step open_gate(struct xtrace_edit *edit, __u32 gate)
{
	struct word_stub stub = { .edit = edit };
	bool was_written;
	__u32 size;

	if (!xtrace_stub_emit(&stub))
		return XTRACE_STEP_FOREIGN;
	size = stub.count * sizeof(*stub.words);
	was_written = !memcmp(edit->stub, stub.words, size - 1) &&
		      edit->stub[size - 1];
	if (!xtrace_stub_store(edit, stub.words, size, size - 1))
		return XTRACE_STEP_FOREIGN;
	return was_written ? set_gate(edit, gate) : XTRACE_STEP_MORE;
}

enum xtrace_step xtrace_sled_step(struct xtrace_edit *edit)
{
	const struct xtrace_site *site = edit->site;
	__u32 open = xtrace_branch(site->address, xtrace_stub_address(edit));
	__u32 gate = sled_word(edit, 0);

	/* Our own gate closes, whatever has been written behind it since. */
	if (gate != open &&
	    (!xtrace_is_branch(gate) || !xtrace_sled_is_intact(edit)))
		return XTRACE_STEP_FOREIGN;
	if (site->goal == XTRACE_MODE_OFF)
		return set_gate(edit, closed_gate(site->kind));
	return open_gate(edit, open);
}

__u64 xtrace_trampoline_for(const struct xtrace_arena *arena, __u32 type)
{
	switch (type) {
	case XTRACE_RECORD_TAIL_TO:
		return arena->address + xtrace_trampolines.tail_to;
	case XTRACE_RECORD_CUSTOM_EVENT:
	case XTRACE_RECORD_TYPED_EVENT:
		return arena->address + xtrace_trampolines.event;
	default:
		if (arena->header.protocol == XTRACE_PROTOCOL_RSEQ)
			return arena->address + xtrace_trampolines.rseq_call;
		return arena->address + xtrace_trampolines.any_call;
	}
}

/* The .NET profiler has no hooks for these architectures. */
struct xtrace_method_entries
xtrace_method_entries(const struct xtrace_arena *arena)
{
	return (struct xtrace_method_entries){};
}

const __u8 *xtrace_code_for(const struct xtrace_arena *arena)
{
	return xtrace_code;
}

void xtrace_code_relocate(const struct xtrace_arena *arena, __u8 *code)
{
	for (const __u16 *fixup = xtrace_fixups; *fixup; fixup++)
		xtrace_add64(code + *fixup, arena->address);
}

#endif
