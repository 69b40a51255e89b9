// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>

#include "ctl/binary/plan/x86_decode.h"
#include "ctl/binary/unwind/machine.h"

#define PUSH_RBP	"\x55"
#define PUSH_RSI	"\x56"
#define POP_RBP		"\x5d"
#define POP_RSI		"\x5e"
#define LEAVE		"\xc9"
#define RET_AND_POP	"\xc2"
#define RBP_FROM_RSP	"\x48\x89\xe5"
#define RSP_FROM_RBP	"\x48\x89\xec"
#define RSP_FROM_RBP_AT "\x48\x8d\x65"

#define starts_with(insn, head)                \
	((insn)->length >= sizeof(head) - 1 && \
	 !memcmp((insn)->bytes, head, sizeof(head) - 1))

static void push(struct unwinder *unwinder, u64 value)
{
	unwinder->registers.sp -= sizeof(value);
	unwind_store(unwinder, unwinder->registers.sp, value);
}

static u64 pop(struct unwinder *unwinder)
{
	unwinder->registers.sp += sizeof(u64);
	return unwind_load(unwinder, unwinder->registers.sp - sizeof(u64));
}

static void move(struct unwinder *unwinder, const struct insn *insn)
{
	struct unwind_registers *registers = &unwinder->registers;

	if (starts_with(insn, PUSH_RBP)) {
		push(unwinder, registers->fp);
	} else if (starts_with(insn, PUSH_RSI)) {
		push(unwinder, registers->lr);
	} else if (starts_with(insn, POP_RBP)) {
		registers->fp = pop(unwinder);
	} else if (starts_with(insn, POP_RSI)) {
		registers->lr = pop(unwinder);
	} else if (starts_with(insn, LEAVE)) {
		registers->sp = registers->fp;
		registers->fp = pop(unwinder);
	} else if (starts_with(insn, RBP_FROM_RSP)) {
		registers->fp = registers->sp;
	} else if (starts_with(insn, RSP_FROM_RBP)) {
		registers->sp = registers->fp;
	} else if (starts_with(insn, RSP_FROM_RBP_AT)) {
		registers->sp = registers->fp + (s8)insn->bytes[3];
	} else if (insn->writes & BIT(X86_RBP)) {
		registers->fp = 0;
	} else if (insn->grows != GROWS_UNKNOWN) {
		/* Whoever makes a frame of unknown size comes back through rbp. */
		registers->sp -= insn->grows;
	}
}

static void execute(struct unwinder *unwinder, const u8 *code, size_t size,
		    struct insn *insn)
{
	struct unwind_registers *registers = &unwinder->registers;

	x86_decode(&(struct decoder){}, code, size, registers->pc, insn);
	registers->pc += insn->length;
	if (size > 2 && code[0] == (u8)RET_AND_POP[0]) {
		insn->flow = FLOW_RETURN;
		registers->pc = pop(unwinder);
		registers->sp += code[1] | code[2] << 8;
	} else if (insn->flow == FLOW_RETURN) {
		registers->pc = pop(unwinder);
	} else if (insn->flow == FLOW_CALL) {
		push(unwinder, registers->pc);
		registers->pc = insn->target;
	} else {
		move(unwinder, insn);
	}
}

const struct unwind_machine unwind_machine = {
	.sp = 7,
	.fp = 6,
	.lr = -1,
	.address_mask = UINT64_MAX,
	.execute = execute,
};
