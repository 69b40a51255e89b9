// SPDX-License-Identifier: GPL-2.0-or-later
/* Following code for what it does to the stack, whichever way its branches go. */
#include <string.h>

#include "ctl/binary/unwind/machine.h"

#define MAX_STEPS	   1024
#define MAX_PROLOGUE_STEPS 64
#define NR_TOGGLES	   1021
#define ANY_STACK	   (1U << 30)

u64 unwind_load(const struct unwinder *unwinder, u64 address)
{
	u64 offset = address - unwinder->base, value = 0;

	for (u32 i = unwinder->nr_stores; i--;)
		if (unwinder->stores[i].address == address)
			return unwinder->stores[i].value;
	if (offset < unwinder->size && unwinder->size - offset >= sizeof(value))
		memcpy(&value, unwinder->stack + offset, sizeof(value));
	return value;
}

void unwind_store(struct unwinder *unwinder, u64 address, u64 value)
{
	u32 i = 0;

	while (i < unwinder->nr_stores &&
	       unwinder->stores[i].address != address)
		i++;
	if (i == UNWIND_MAX_STORES)
		return;
	unwinder->stores[i].address = address;
	unwinder->stores[i].value = value;
	unwinder->nr_stores = max(unwinder->nr_stores, i + 1);
}

/* It takes no branch. Returns false where nobody knows what comes next. */
static bool step(struct unwinder *unwinder, code_reader_t *read, void *context,
		 struct insn *insn)
{
	u8 code[INSN_MAX];
	size_t size = read(context, unwinder->registers.pc, code, sizeof(code));

	if (!size)
		return false;
	unwind_machine.execute(unwinder, code, size, insn);
	if (insn->flow == FLOW_JUMP)
		unwinder->registers.pc = insn->target;
	return insn->flow != FLOW_INDIRECT && insn->flow < FLOW_TRAP;
}

enum unwind_result unwind_run_out(struct unwinder *unwinder, u64 start, u64 end,
				  code_reader_t *read, void *context)
{
	/* Each branch goes its two ways in turn, which leads out of any loop. */
	bool taken[NR_TOGGLES] = {};
	struct insn insn;

	for (int i = 0; i < MAX_STEPS; i++) {
		bool *toggle = &taken[unwinder->registers.pc % NR_TOGGLES];

		if (!step(unwinder, read, context, &insn))
			break;
		if (insn.flow == FLOW_BRANCH) {
			if (*toggle)
				unwinder->registers.pc = insn.target;
			*toggle = !*toggle;
		}
		unwinder->has_called = insn.flow == FLOW_RETURN;
		if (unwinder->registers.pc - start >= end - start)
			return UNWIND_CALLER;
	}
	return UNWIND_LOST;
}

bool unwind_measure_frame(u64 start, u64 address, code_reader_t *read,
			  void *context, u64 *distance)
{
	struct unwinder trial = { .registers = { .pc = start,
						 .sp = ANY_STACK } };
	struct unwind_registers before = {};
	struct insn insn;

	for (int i = 0; i < MAX_PROLOGUE_STEPS; i++) {
		before = trial.registers;
		if (!step(&trial, read, context, &insn) ||
		    insn.flow == FLOW_CALL || address - before.pc < insn.length)
			break;
	}
	*distance = before.fp - before.sp;
	return before.fp;
}
