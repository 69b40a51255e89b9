// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * ARM's sleds, and their stubs:
 *
 *	push	{r0-r7, r12, lr}
 *	mov	r0, <a tail call's target>	(if that is in a register)
 *	add	r1, sp, #<up to the stack pointer at the function's entry>
 *	bl	<trampoline>
 *	pop	{r0-r7, r12, lr}
 *	b	<the end of the sled>
 *	.word	<info>
 *
 * An exit sled can stand before a conditional return or tail call. All but the
 * branch then have that condition, so only a function that leaves is recorded.
 */
#include "instruction.h"
#include "trampolines/detour.h"
#include "trampolines/word_sled.h"

#define ENTRY_STUB_SIZE 24
#define EXIT_STUB_SIZE	28

#define SAVED_REGISTERS 0x50ffU
#define SAVED_SIZE	40

#define MOV_R0	  0x01a00000U
#define ADD_R1_SP 0x028d1000U

static const struct xtrace_sled_shape shapes[] = {
	[XTRACE_SLED_ENTRY] = { ARM_SLED_SIZE, 0, ENTRY_STUB_SIZE },
	[XTRACE_SLED_EXIT] = { ARM_SLED_SIZE, 4, EXIT_STUB_SIZE },
	[XTRACE_SLED_TAIL] = { ARM_SLED_SIZE, 4, EXIT_STUB_SIZE },
	[XTRACE_SLED_ENTRY_LOG_ARG] = { ARM_SLED_SIZE, 0, ENTRY_STUB_SIZE },
};

const struct xtrace_sled_shape *xtrace_sled_shape(__u8 kind)
{
	return kind <= XTRACE_SLED_ENTRY_LOG_ARG ? &shapes[kind] : NULL;
}

__u32 xtrace_branch(__u64 from, __u64 to)
{
	return arm_branch(ARM_ALWAYS | ARM_B, from, to);
}

bool xtrace_is_branch(__u32 word)
{
	return (word & ~ARM_BRANCH_FIELD) == (ARM_ALWAYS | ARM_B);
}

bool xtrace_sled_is_intact(const struct xtrace_edit *edit)
{
	for (__u32 i = 1; i < ARM_SLED_SIZE / 4; i++)
		if (!arm_is_nop(sled_word(edit, i)))
			return false;
	return true;
}

/* @next is the instruction after the sled, or a stand-in that does nothing. */
static void emit_call(struct word_stub *stub, __u32 type, __u32 next)
{
	const struct xtrace_edit *edit = stub->edit;
	__u64 trampoline = xtrace_trampoline_for(edit->arena, type);
	__u32 when = next & ARM_CONDITION;

	stub_emit(stub, when | ARM_PUSH | SAVED_REGISTERS);
	if (type == XTRACE_RECORD_TAIL_TO)
		stub_emit(stub, when | MOV_R0 | arm_exit_register(next));
	stub_emit(stub, when | ADD_R1_SP | (SAVED_SIZE + arm_exit_pops(next)));
	stub_emit(stub, arm_branch(when | ARM_BL, stub_here(stub), trampoline));
	stub_emit(stub, when | ARM_POP | SAVED_REGISTERS);
	stub_emit(stub, xtrace_branch(stub_here(stub), xtrace_sled_end(edit)));
	stub_emit(stub, xtrace_stub_info(edit, type));
}

/* Compilers mark tail calls as exits: the next instruction tells. */
static bool emit_exit(struct word_stub *stub)
{
	__u32 next = sled_word(stub->edit, ARM_SLED_SIZE / 4);
	__u32 type = xtrace_exit_type(stub->edit);

	switch (arm_decode_exit(next)) {
	case ARM_EXIT_BREAKPOINT:
		return false;
	case ARM_EXIT_RETURN:
		break;
	case ARM_EXIT_REGISTER:
		type = XTRACE_RECORD_TAIL_TO;
		break;
	case ARM_EXIT_DIRECT:
		type = XTRACE_RECORD_TAIL;
		break;
	case ARM_EXIT_UNKNOWN:
		if (stub->edit->site->kind == XTRACE_SLED_TAIL)
			type = XTRACE_RECORD_TAIL;
		next = ARM_ALWAYS;
		break;
	}
	emit_call(stub, type, next);
	return true;
}

bool xtrace_stub_emit(struct word_stub *stub)
{
	__u8 kind = stub->edit->site->kind;

	if (kind == XTRACE_SLED_EXIT || kind == XTRACE_SLED_TAIL)
		return emit_exit(stub);
	emit_call(stub, xtrace_entry_type(stub->edit), ARM_ALWAYS);
	return true;
}

/* ARM32 has no detours. */
__u32 xtrace_event_emit(const struct xtrace_arena *arena,
			const struct xtrace_event *event, __u64 address,
			__u8 code[XTRACE_EVENT_MAX])
{
	return 0;
}
