/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Functions that are nothing but sleds, and a caller that has a value of its
 * own in every register. No compiler would keep them all live at once.
 */
#include "selftests/targets/registers-arm64.h"
#include "selftests/targets/sleds.inc"

	.section .text.probes, "ax", %progbits
	.balign	PROBE_PAGES_SIZE
	.globl	probe_pages
probe_pages:

FUNCTION probe_return
	RETURN	probe_return
END probe_return

/* Its return address is signed, against the stack pointer, across a sled. */
FUNCTION probe_logged, KIND_ENTRY_LOG_ARG
	paciasp
	SLED	probe_logged, KIND_EXIT
	autiasp
	ret
END probe_logged

/* Before clang 22, a tail call has an exit's kind. */
FUNCTION probe_tail
	SLED	probe_tail, KIND_EXIT
	b	landing
END probe_tail

FUNCTION probe_indirect
	SLED	probe_indirect, KIND_EXIT
	br	x16
END probe_indirect

FUNCTION probe_conditional
	b.cc	1f
	SLED	probe_conditional, KIND_TAIL
	b	landing
1:	RETURN	probe_conditional
END probe_conditional

FUNCTION read_static_chain
#if __clang_major__ >= 21
	mov	x0, x15
#else
	mov	x0, x18
#endif
	RETURN	read_static_chain
END read_static_chain

	.globl	landing
landing:
	bti	c
	ret
	.balign	PROBE_PAGES_SIZE

/* Move registers from or to the struct at x30. */
.macro GENERAL operation
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
	\operation x\n, [x30, #8 * \n]
	.endr
.endm

.macro VECTORS operation
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	\operation q\n, [x30, #AT_VECTORS + 16 * \n]
	.endr
.endm

/* The caller's own registers take a struct's worth of stack, above these. */
#define OUT 0
#define CALLEE 8
#define OWN_FPCR 16
#define OWN_X30 24
#define OWN 32
#define FRAME_SIZE (OWN + AT_VECTORS + 32 * 16)

/* void call_with(in, out, function, misalignment) */
	.text
	.globl	call_with
	.type	call_with, %function
call_with:
	sub	sp, sp, #FRAME_SIZE
	mrs	x3, fpcr
	stp	x1, x2, [sp, #OUT]
	stp	x3, x30, [sp, #OWN_FPCR]
	add	x30, sp, #OWN
	GENERAL	str
	VECTORS	str

	mov	x30, x0
	ldp	x0, x1, [x30, #AT_STATUS]
	ldr	x2, [x30, #AT_FPSR]
	msr	nzcv, x0
	msr	fpcr, x1
	msr	fpsr, x2
	VECTORS	ldr
	GENERAL	ldr

	ldr	x30, [sp, #CALLEE]
	blr	x30

	ldr	x30, [sp, #OUT]
	GENERAL	str
	VECTORS	str
	mrs	x0, nzcv
	mrs	x1, fpcr
	mrs	x2, fpsr
	stp	x0, x1, [x30, #AT_STATUS]
	str	x2, [x30, #AT_FPSR]

	add	x30, sp, #OWN
	GENERAL	ldr
	VECTORS	ldr
	ldp	x3, x30, [sp, #OWN_FPCR]
	msr	fpcr, x3
	add	sp, sp, #FRAME_SIZE
	ret
END call_with
