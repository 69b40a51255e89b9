/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decoding x86-64. */
#ifndef XTRACE_BINARY_PLAN_X86_DECODE_H
#define XTRACE_BINARY_PLAN_X86_DECODE_H

#include "ctl/binary/plan/isa.h"

/* As instructions number them. */
enum x86_register {
	X86_RAX,
	X86_RCX,
	X86_RDX,
	X86_RBX,
	X86_RSP,
	X86_RBP,
	X86_RSI,
	X86_RDI,
	X86_R8,
	X86_R9,
};

void x86_decode(struct decoder *decoder, const u8 *bytes, size_t size,
		u64 address, struct insn *insn);

#endif
