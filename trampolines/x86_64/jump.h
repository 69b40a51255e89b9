/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Recognising the few x86-64 instructions that stand around sleds. */
#ifndef XTRACE_X86_64_JUMP_H
#define XTRACE_X86_64_JUMP_H

#include "trampolines/jump.h"

#define X86_ENDBR64 "\xf3\x0f\x1e\xfa"
#define X86_SLED_SIZE 11
/* The NOPs of -fpatchable-function-entry=8,6 before the function's start. */
#define X86_PAD_BEFORE 6

#define x86_starts_with(code, size, bytes) \
	((size) >= sizeof(bytes) - 1 && !memcmp(code, bytes, sizeof(bytes) - 1))

/* Each kind of sled starts with a return or a short jump. */
static inline bool x86_is_sled(__u8 kind, const __u8 *code, size_t size)
{
	return size && code[0] == (kind == XTRACE_SLED_EXIT ? 0xc3 : 0xeb);
}

static inline __u64 x86_rel32_target(const __u8 *code, size_t end,
				     __u64 address)
{
	__s32 distance;

	memcpy(&distance, code + end - sizeof(distance), sizeof(distance));
	return address + end + (__u64)(__s64)distance;
}

/* Branch hints and notrack, the linker's addr32, and bnd. */
static inline bool x86_is_jump_prefix(__u8 byte)
{
	return byte == 0x2e || byte == 0x3e || byte == 0x67 || byte == 0xf2;
}

static inline enum xtrace_jump x86_decode_jump(const __u8 *code, size_t size,
					       __u64 address, __u64 *target)
{
	for (; size && x86_is_jump_prefix(code[0]); size--) {
		code++;
		address++;
	}
	if (size >= 2 && (code[0] == 0xeb || (code[0] & 0xf0) == 0x70)) {
		*target = address + 2 + (__u64)(__s64)(__s8)code[1];
		return XTRACE_JUMP_DIRECT;
	}
	if (size >= 5 && code[0] == 0xe9) {
		*target = x86_rel32_target(code, 5, address);
		return XTRACE_JUMP_DIRECT;
	}
	if (size < 6)
		return XTRACE_JUMP_OTHER;
	*target = x86_rel32_target(code, 6, address);
	if (code[0] == 0x0f && (code[1] & 0xf0) == 0x80)
		return XTRACE_JUMP_DIRECT;
	if (code[0] == 0xff && code[1] == 0x25)
		return XTRACE_JUMP_THROUGH_SLOT;
	return XTRACE_JUMP_OTHER;
}

/* An entry of some PLT jumps through its GOT @slot. */
static inline enum xtrace_jump x86_decode_plt(const __u8 *code, size_t size,
					      __u64 address, __u64 *slot)
{
	size_t skip = x86_starts_with(code, size, X86_ENDBR64) ? 4 : 0;

	/* mold loads the entry's index into r11d first. */
	if (size >= skip + 6 && code[skip] == 0x41 && code[skip + 1] == 0xbb)
		skip += 6;
	if (x86_decode_jump(code + skip, size - skip, address + skip, slot) !=
	    XTRACE_JUMP_THROUGH_SLOT)
		return XTRACE_JUMP_OTHER;
	return XTRACE_JUMP_THROUGH_SLOT;
}

/* The kind of sled that a pad of one-byte NOPs makes, or -1 for other code. */
static inline int x86_pad_kind(const __u8 *code, size_t size)
{
	if (x86_starts_with(code, size, "\x90\x90\x90\x90\x90\x90\x90\x90"))
		return XTRACE_SLED_PAD;
	if (x86_starts_with(code, size,
			    "\x90\x90\x90\x90\x90\x90" X86_ENDBR64 "\x90\x90"))
		return XTRACE_SLED_PAD_ENDBR;
	return -1;
}

/*
 * How many bytes a function that starts with @code has pushed at its entry
 * sled: GCC saves a nested function's static chain, r10, around it.
 */
static inline int x86_pushed_at_entry(const __u8 *code, size_t size)
{
	if (x86_starts_with(code, size, "\x41\x52") ||
	    x86_starts_with(code, size, X86_ENDBR64 "\x41\x52"))
		return 8;
	return 0;
}

#endif
