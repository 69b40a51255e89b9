/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Sleds of 32-bit instructions: what word_sled.c needs of an architecture whose
 * XTRACE_CODE_UNIT is 4, and what it offers in return.
 */
#ifndef XTRACE_WORD_SLED_H
#define XTRACE_WORD_SLED_H

/* A stub ends with a call, two more instructions and its record's info word. */
#define STUB_INFO_AFTER_CALL 8

#ifndef __ASSEMBLER__

#include "trampolines/stub.h"

/* It serves both protocols. */
extern const __u8 xtrace_code[XTRACE_CODE_SIZE];
/* Where the fields of word_sled.inc are, and then 0. */
extern const __u16 xtrace_fixups[];

/* Offsets into the code. */
struct xtrace_trampolines {
	__u16 rseq_call;
	__u16 any_call;
	__u16 tail_to;
	__u16 event;
};

extern const struct xtrace_trampolines xtrace_trampolines;

struct word_stub {
	const struct xtrace_edit *edit;
	__u32 words[XTRACE_STUB_MAX / sizeof(__u32)];
	__u32 count;
};

static inline void stub_emit(struct word_stub *stub, __u32 word)
{
	stub->words[stub->count++] = word;
}

static inline __u64 stub_here(const struct word_stub *stub)
{
	return xtrace_stub_address(stub->edit) + stub->count * sizeof(__u32);
}

static inline __u32 sled_word(const struct xtrace_edit *edit, __u32 index)
{
	__u32 word;

	memcpy(&word, edit->sled + index * sizeof(word), sizeof(word));
	return word;
}

/* The address of the trampoline that writes records of @type. */
__u64 xtrace_trampoline_for(const struct xtrace_arena *arena, __u32 type);

/* The architecture's unconditional branch. */
__u32 xtrace_branch(__u64 from, __u64 to);
bool xtrace_is_branch(__u32 word);
/* Whether all but the first word of the sled is what a compiler puts there. */
bool xtrace_sled_is_intact(const struct xtrace_edit *edit);
/* False if the sled cannot have a stub now. */
bool xtrace_stub_emit(struct word_stub *stub);

#endif /* __ASSEMBLER__ */
#endif
