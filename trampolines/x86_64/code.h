/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What trampoline.inc tells the C code about itself. */
#ifndef XTRACE_X86_64_CODE_H
#define XTRACE_X86_64_CODE_H

/* What to add to a field of the code when it is copied into an arena. */
#define FIXUP_END   0
#define FIXUP_RSEQ  1
#define FIXUP_TID   2
#define FIXUP_ARENA 3
#define FIXUP_RDPID 4
#define FIXUP_RDTSC 5

/* The stubs of detours and of event sleds leave the red zone alone. */
#define RED_ZONE 128

/* Tracers write these offsets into their stubs, so no release may move them. */
#define DETOUR_CALL    64
#define DETOUR_TAIL_TO 4088

#ifndef __ASSEMBLER__

#include "trampolines/sled.h"

struct xtrace_fixup {
	__u16 kind;
	__u16 offset;
};

/* Offsets into the code. */
struct xtrace_trampolines {
	__u16 enter;
	__u16 exit;
	__u16 tail;
	__u16 tail_to;
	__u16 event;
	__u16 method;
	__u16 method_event;
};

struct xtrace_code {
	__u8 bytes[XTRACE_CODE_SIZE];
	struct xtrace_trampolines trampolines;
	/* Up to FIXUP_END. */
	struct xtrace_fixup fixups[];
};

extern const struct xtrace_code xtrace_rseq_code, xtrace_rseq_detours_code;
extern const struct xtrace_code xtrace_atomic_code, xtrace_atomic_detours_code;

static inline const struct xtrace_code *
xtrace_code_of(const struct xtrace_arena *arena)
{
	bool rseq = arena->header.protocol == XTRACE_PROTOCOL_RSEQ;

	if (!xtrace_arena_has_detours(arena))
		return rseq ? &xtrace_rseq_code : &xtrace_atomic_code;
	return rseq ? &xtrace_rseq_detours_code : &xtrace_atomic_detours_code;
}

#define SLED_SIZE	      11
#define CUSTOM_EVENT_SIZE     17
#define TYPED_EVENT_SIZE      22
#define PAD_SIZE	      8
#define ENDBR_SIZE	      4
#define JUMP_SIZE	      5
#define LONGEST_INDIRECT_JUMP 9

#define OP_NOP	     0x90
#define OP_RET	     0xc3
#define OP_INT3	     0xcc
#define OP_CALL	     0xe8
#define OP_JMP	     0xe9
#define OP_JMP_SHORT 0xeb

#define EXIT_STUB_SIZE 10
#define CALL_STUB_SIZE 15
#define TAIL_STUB_SIZE (CALL_STUB_SIZE + LONGEST_INDIRECT_JUMP - 1)
/* An event sled's stub ends with the sled's bytes 2 to 4. */
#define EVENT_STUB_SIZE	    29
#define EVENT_STUB_ORIGINAL (EVENT_STUB_SIZE - 3)

/*
 * Bring @edit->stub in line with the site's goal, for a sled whose pristine
 * bytes are @pristine. False if that sled cannot have a stub, or has another.
 */
bool xtrace_stub_update(struct xtrace_edit *edit, const __u8 *pristine);

#endif /* __ASSEMBLER__ */
#endif
