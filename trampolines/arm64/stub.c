// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * AArch64's sleds, and their stubs:
 *
 *	stp	x30, <operand>, [sp, #-FRAME_SIZE]!
 *	stp	<payload>, <length>, [sp, #FRAME_PAYLOAD]	(events only)
 *	bl	<trampoline>
 *	ldr	x30, [sp], #FRAME_SIZE
 *	b	<the end of the sled>
 *	.word	<info>
 *
 * The branches are direct, so BTI asks for no landing pad. The function leaves
 * by its own instruction, with x30 and sp as it signed them. A detour's event is
 * the same, but branches over the info word to whatever follows.
 */
#include "frame.h"
#include "instruction.h"
#include "trampolines/detour.h"
#include "trampolines/word_sled.h"

#define CUSTOM_EVENT_SIZE 24
#define TYPED_EVENT_SIZE  36
#define CALL_STUB_SIZE	  20
#define EVENT_STUB_SIZE	  24

#define X30 30
#define XZR 31

/* These address memory through sp. */
#define STP	      0xa90003e0U
#define STP_PRE_INDEX 0xa98003e0U
#define LDR_POST_INDEX 0xf84007e0U

#define MOV	   0xaa0003e0U
#define MOV_SOURCE 0x001f0000U

static const struct xtrace_sled_shape shapes[] = {
	[XTRACE_SLED_ENTRY] = { ARM64_SLED_SIZE, 0, CALL_STUB_SIZE },
	[XTRACE_SLED_EXIT] = { ARM64_SLED_SIZE, 4, CALL_STUB_SIZE },
	[XTRACE_SLED_TAIL] = { ARM64_SLED_SIZE, 4, CALL_STUB_SIZE },
	[XTRACE_SLED_ENTRY_LOG_ARG] = { ARM64_SLED_SIZE, 0, CALL_STUB_SIZE },
	[XTRACE_SLED_CUSTOM_EVENT] = { CUSTOM_EVENT_SIZE, 0, EVENT_STUB_SIZE },
	[XTRACE_SLED_TYPED_EVENT] = { TYPED_EVENT_SIZE, 0, EVENT_STUB_SIZE },
};

const struct xtrace_sled_shape *xtrace_sled_shape(__u8 kind)
{
	return kind <= XTRACE_SLED_TYPED_EVENT ? &shapes[kind] : NULL;
}

__u32 xtrace_branch(__u64 from, __u64 to)
{
	return arm64_branch(ARM64_B, from, to);
}

bool xtrace_is_branch(__u32 word)
{
	return arm64_is_b(word);
}

static __u32 store_pair(__u32 opcode, __u32 first, __u32 second, int offset)
{
	return opcode | (offset / 8 & 0x7f) << 15 | second << 10 | first;
}

struct event_operands {
	__u32 type;
	__u32 payload;
	__u32 length;
};

static bool find_source(const struct xtrace_edit *edit, __u32 index,
			__u32 destination, __u32 *source)
{
	__u32 word = sled_word(edit, index);

	*source = (word & MOV_SOURCE) >> 16;
	return (word & ~MOV_SOURCE) == (MOV | destination);
}

/*
 * Behind its gate, an event sled saves the argument registers, moves each
 * operand to one, calls and restores. The moves can overwrite each other's
 * sources, so we learn the registers from them and run none.
 */
static bool find_operands(const struct xtrace_edit *edit,
			  struct event_operands *operands)
{
	if (edit->site->kind == XTRACE_SLED_CUSTOM_EVENT) {
		operands->type = XZR;
		return sled_word(edit, 1) == store_pair(STP_PRE_INDEX, 0, 1, -16) &&
		       find_source(edit, 2, 0, &operands->payload) &&
		       find_source(edit, 3, 1, &operands->length) &&
		       arm64_is_bl(sled_word(edit, 4));
	}
	return sled_word(edit, 1) == store_pair(STP_PRE_INDEX, 0, 1, -32) &&
	       find_source(edit, 3, 0, &operands->type) &&
	       find_source(edit, 4, 1, &operands->payload) &&
	       find_source(edit, 5, 2, &operands->length) &&
	       arm64_is_bl(sled_word(edit, 6));
}

bool xtrace_sled_is_intact(const struct xtrace_edit *edit)
{
	struct event_operands operands;

	if (edit->site->kind >= XTRACE_SLED_CUSTOM_EVENT)
		return find_operands(edit, &operands);
	for (__u32 i = 1; i < ARM64_SLED_SIZE / 4; i++)
		if (sled_word(edit, i) != ARM64_NOP)
			return false;
	return true;
}

static void emit_frame(struct word_stub *stub, __u32 operand)
{
	stub_emit(stub, store_pair(STP_PRE_INDEX, X30, operand, -FRAME_SIZE));
}

static void emit_call_and_resume(struct word_stub *stub, __u32 type)
{
	const struct xtrace_edit *edit = stub->edit;
	__u64 trampoline = xtrace_trampoline_for(edit->arena, type);

	stub_emit(stub, arm64_branch(ARM64_BL, stub_here(stub), trampoline));
	stub_emit(stub, LDR_POST_INDEX | FRAME_SIZE << 12 | X30);
	stub_emit(stub, xtrace_branch(stub_here(stub), xtrace_sled_end(edit)));
	stub_emit(stub, xtrace_stub_info(edit, type));
}

/* Most compilers mark tail calls as exits: the next instruction tells. */
static bool emit_exit(struct word_stub *stub)
{
	__u32 next = sled_word(stub->edit, ARM64_SLED_SIZE / 4);
	__u32 type = xtrace_exit_type(stub->edit), operand = XZR;

	switch (arm64_decode_exit(next)) {
	case ARM64_EXIT_BREAKPOINT:
		return false;
	case ARM64_EXIT_RETURN:
		break;
	case ARM64_EXIT_REGISTER:
		type = XTRACE_RECORD_TAIL_TO;
		operand = arm64_exit_register(next);
		break;
	case ARM64_EXIT_DIRECT:
	case ARM64_EXIT_SIGNED:
		type = XTRACE_RECORD_TAIL;
		break;
	case ARM64_EXIT_UNKNOWN:
		if (stub->edit->site->kind == XTRACE_SLED_TAIL)
			type = XTRACE_RECORD_TAIL;
		break;
	}
	emit_frame(stub, operand);
	emit_call_and_resume(stub, type);
	return true;
}

static bool emit_event(struct word_stub *stub, __u32 type)
{
	struct event_operands operands;

	if (!find_operands(stub->edit, &operands))
		return false;
	emit_frame(stub, operands.type);
	stub_emit(stub, store_pair(STP, operands.payload, operands.length,
				   FRAME_PAYLOAD));
	emit_call_and_resume(stub, type);
	return true;
}

bool xtrace_stub_emit(struct word_stub *stub)
{
	switch (stub->edit->site->kind) {
	case XTRACE_SLED_EXIT:
	case XTRACE_SLED_TAIL:
		return emit_exit(stub);
	case XTRACE_SLED_CUSTOM_EVENT:
		return emit_event(stub, XTRACE_RECORD_CUSTOM_EVENT);
	case XTRACE_SLED_TYPED_EVENT:
		return emit_event(stub, XTRACE_RECORD_TYPED_EVENT);
	default:
		emit_frame(stub, XZR);
		emit_call_and_resume(stub, xtrace_entry_type(stub->edit));
		return true;
	}
}

static __u32 write_event(__u8 *code, __u64 address, __u32 operand,
			 __u64 trampoline, __u32 info)
{
	const __u32 words[] = {
		store_pair(STP_PRE_INDEX, X30, operand, -FRAME_SIZE),
		arm64_branch(ARM64_BL, address + 4, trampoline),
		LDR_POST_INDEX | FRAME_SIZE << 12 | X30,
		xtrace_branch(0, 8),
		info,
	};

	memcpy(code, words, sizeof(words));
	return sizeof(words);
}

__u32 xtrace_event_emit(const struct xtrace_arena *arena,
			const struct xtrace_event *event, __u64 address,
			__u8 code[XTRACE_EVENT_MAX])
{
	bool rseq = arena->header.protocol == XTRACE_PROTOCOL_RSEQ;
	__u32 trampoline = rseq ? DETOUR_RSEQ : DETOUR_ATOMIC;
	__u32 operand = XZR, jump;

	if (event->depth)
		return 0;
	if (event->type == XTRACE_RECORD_TAIL_TO) {
		memcpy(&jump, event->jump, sizeof(jump));
		if (arm64_decode_exit(jump) != ARM64_EXIT_REGISTER)
			return 0;
		operand = arm64_exit_register(jump);
		trampoline = DETOUR_TAIL_TO;
	}
	return write_event(code, address, operand, arena->address + trampoline,
			   xtrace_info(arena, event->type, event->index));
}
