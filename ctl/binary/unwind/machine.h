/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What unwinding needs to know of this machine. */
#ifndef XTRACE_BINARY_UNWIND_MACHINE_H
#define XTRACE_BINARY_UNWIND_MACHINE_H

#include "ctl/binary/plan/isa.h"
#include "ctl/binary/unwind/unwind.h"

struct unwind_machine {
	/* DWARF's numbers. The third is -1 if calls push their return address. */
	int sp;
	int fp;
	int lr;
	/* The bits of a return address that are no signature. */
	u64 address_mask;
	/*
	 * Decode the instruction at the pc, and do to the registers what it does.
	 * A jump or a branch is left to the caller.
	 */
	void (*execute)(struct unwinder *unwinder, const u8 *code, size_t size,
			struct insn *insn);
	/*
	 * Where the way back from a signal handler has no rules: if the two
	 * instructions in @code are that, become the interrupted frame.
	 */
	bool (*leave_handler)(struct unwinder *unwinder, u64 code);
};

extern const struct unwind_machine unwind_machine;

/* 0 for what is outside the copy. */
u64 unwind_load(const struct unwinder *unwinder, u64 address);
void unwind_store(struct unwinder *unwinder, u64 address, u64 value);

/*
 * How far above the stack pointer the function at @start keeps its frame pointer
 * when it is at @address. False if it does not set one.
 */
bool unwind_measure_frame(u64 start, u64 address, code_reader_t *read,
			  void *context, u64 *distance);

#endif
