// SPDX-License-Identifier: GPL-2.0-or-later
#include <signal.h>
#include <string.h>

#include "ctl/binary/plan/aarch64_decode.h"
#include "ctl/binary/unwind/machine.h"

#define FP 29
#define LR 30
#define SP 31

#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#define LOADS	     BIT(22)
#define POST_INDEXED 1

/* mov x8, #SYS_rt_sigreturn; svc #0 */
#define CALL_SIGRETURN UINT64_C(0xd4000001d2801168)
#define SAVED(name)    offsetof(ucontext_t, uc_mcontext.name)

static s64 signed_field(u32 word, int low, int width)
{
	return (s64)(a64_field(word, low, width) ^ BIT(width - 1)) -
	       (s64)BIT(width - 1);
}

static void transfer(struct unwinder *unwinder, u32 word, u32 number,
		     u64 address)
{
	u64 *value = number == FP ? &unwinder->registers.fp :
				    &unwinder->registers.lr;

	if (number != FP && number != LR)
		return;
	if (word & LOADS)
		*value = unwind_load(unwinder, address);
	else
		unwind_store(unwinder, address, *value);
}

/* Loads and stores of whole registers through sp, before that is written back. */
static void access_stack(struct unwinder *unwinder, u32 word)
{
	u64 address = unwinder->registers.sp;

	if ((word & 0xfe000000) == 0xa8000000) {
		if (a64_field(word, 23, 2) != POST_INDEXED)
			address += 8 * signed_field(word, 15, 7);
		transfer(unwinder, word, a64_field(word, 10, 5), address + 8);
	} else if ((word & 0xffa00000) == 0xf8000000) {
		if (a64_field(word, 10, 2) != POST_INDEXED)
			address += signed_field(word, 12, 9);
	} else if ((word & 0xff800000) == 0xf9000000) {
		address += 8 * (u64)a64_field(word, 10, 12);
	} else {
		return;
	}
	transfer(unwinder, word, a64_rd(word), address);
}

static void move(struct unwinder *unwinder, u32 word, const struct insn *insn)
{
	struct unwind_registers *registers = &unwinder->registers;
	bool adds = (word & 0xffc00000) == 0x91000000;

	if (adds && a64_rd(word) == FP && a64_rn(word) == SP) {
		registers->fp = registers->sp + a64_field(word, 10, 12);
	} else if (adds && a64_rd(word) == SP && a64_rn(word) == FP) {
		registers->sp = registers->fp + a64_field(word, 10, 12);
	} else {
		if (a64_rn(word) == SP)
			access_stack(unwinder, word);
		/* Whoever makes a frame of unknown size comes back through x29. */
		if (insn->grows != GROWS_UNKNOWN)
			registers->sp -= insn->grows;
	}
}

static void execute(struct unwinder *unwinder, const u8 *code, size_t size,
		    struct insn *insn)
{
	struct unwind_registers *registers = &unwinder->registers;
	u32 word = 0;

	memcpy(&word, code, min(size, sizeof(word)));
	aarch64_decode(&(struct decoder){}, code, size, registers->pc, insn);
	registers->pc += A64_SIZE;
	if (insn->flow == FLOW_RETURN) {
		registers->pc = registers->lr & ADDRESS_MASK;
	} else if (insn->flow == FLOW_CALL) {
		registers->lr = registers->pc;
		registers->pc = insn->target;
	} else {
		move(unwinder, word, insn);
	}
}

/* The kernel has put the signal's information and the context at sp. */
static bool leave_handler(struct unwinder *unwinder, u64 code)
{
	u64 context = unwinder->registers.sp + sizeof(siginfo_t);

	if (code != CALL_SIGRETURN)
		return false;
	unwinder->registers = (struct unwind_registers){
		.pc = unwind_load(unwinder, context + SAVED(pc)),
		.sp = unwind_load(unwinder, context + SAVED(sp)),
		.fp = unwind_load(unwinder, context + SAVED(regs[FP])),
		.lr = unwind_load(unwinder, context + SAVED(regs[LR])),
	};
	unwinder->has_called = false;
	return true;
}

const struct unwind_machine unwind_machine = {
	.sp = SP,
	.fp = FP,
	.lr = LR,
	.address_mask = ADDRESS_MASK,
	.execute = execute,
	.leave_handler = leave_handler,
};
