/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* See gate.h. It keeps every register but the flags. */
#include "arch.h"
#include "trampolines/gate/gate.h"
#include "trampolines/layout.h"

#define GATE(field) [x3, #GATE_OFFSET + GATE_##field]

	.section .rodata
	.balign	8
	.globl	xtrace_gate_code
xtrace_gate_code:
	.long	.Lend - .Lcode
	.long	.Levent - .Lcode
	br	x0
	.balign	8

.Lcode:
	.skip	GATE_CODE_ENTRY
	stp	x0, x1, [sp, #-32]!
	stp	x2, x3, [sp, #16]
	adr	x3, .Lcode - XTRACE_ARENA_PAGE
	adr	x2, .Lcode - 2 * XTRACE_ARENA_PAGE + ARENA_TEMPLATE
	ldr	w0, [x3, #CONTROL_NR_RINGS]
	ldr	w1, [x2, #CONTROL_NR_RINGS]
	orr	w0, w0, w1
	cbz	w0, .Lreturn
	ldr	x2, .Lcode + GATE_CODE_STATE
	ldr	w2, [x2]
	ldr	w1, GATE(STATE)
	str	w2, GATE(STATE)
	ldr	w0, GATE(LOADS)
	cmp	w2, #LOADER_ADDS
	b.eq	.Lreturn
	cmp	w1, #LOADER_ADDS
	b.eq	.Lload

	/* If both are consistent, either may have happened in another namespace. */
	str	w0, GATE(UNLOADED_AFTER)
	orr	w1, w1, w2
	cbnz	w1, .Lreturn

.Lload:
	mrs	x1, cntvct_el0
	str	x1, GATE(SINCE)
	add	w0, w0, #1
	add	x1, x3, #GATE_OFFSET + GATE_LOADS
	stlr	w0, [x1]
.Levent:
	.rept	GATE_EVENT_ROOM / 4
	nop
	.endr

1:	yield
	ldr	w1, [x3, #CONTROL_NR_RINGS]
	cbz	w1, 2f
	ldr	w1, GATE(RELEASED)
	cmp	w0, w1
	b.eq	2f
	mrs	x1, cntvct_el0
	ldr	x2, GATE(SINCE)
	sub	x1, x1, x2
	ldr	x2, GATE(PATIENCE)
	cmp	x1, x2
	b.lo	1b
	str	xzr, GATE(PATIENCE)
2:	str	w0, GATE(PASSED)
	/* The library's arena was armed before the release. */
	dmb	ish
.Lreturn:
	ldp	x2, x3, [sp, #16]
	ldp	x0, x1, [sp], #32
	ret
.Lend:

	.section .note.GNU-stack, "", %progbits
