/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Functions that are nothing but sleds, and a caller that has a value of its
 * own in every register. No compiler would keep them all live at once.
 */
#include "selftests/targets/registers-arm.h"
#include "selftests/targets/sleds.inc"

	.syntax	unified
	.fpu	vfpv3
	.arm
	.text

FUNCTION probe_return
	SLED	probe_return, KIND_EXIT
	bxmi	lr
	push	{lr}
	SLED	probe_return, KIND_EXIT
	pop	{pc}
END probe_return

FUNCTION probe_logged, KIND_ENTRY_LOG_ARG
	push	{r0-r12, lr}
	SLED	probe_logged, KIND_EXIT
	popgt	{r0-r12, pc}
	SLED	probe_logged, KIND_EXIT
	pople	{r0-r12, pc}
END probe_logged

/* A tail call has an exit's kind. The linker adds a way into Thumb code. */
FUNCTION probe_tail
	SLED	probe_tail, KIND_EXIT
	b	thumb_landing
END probe_tail

FUNCTION probe_indirect
	SLED	probe_indirect, KIND_EXIT
	bxvs	r12
	SLED	probe_indirect, KIND_EXIT
	bx	r12
END probe_indirect

FUNCTION probe_conditional
	SLED	probe_conditional, KIND_EXIT
	bcs	1f
	RETURN	probe_conditional
END probe_conditional
1:	bx	lr

/* With hard floats, clang passes the chain as the first argument. */
FUNCTION read_static_chain
	RETURN	read_static_chain
END read_static_chain

/* call_with()'s stack frame. */
#define OUT 0
#define CALLEE 4
#define OWN_STACK 8
#define NR_DOUBLES 12
#define OWN_FPSCR 16

/* Move the doubles from or to the struct at lr. */
.macro DOUBLES operation
	ldr	r0, [sp, #NR_DOUBLES]
	add	r1, lr, #AT_DOUBLES
	cmp	r0, #16
	\operation r1!, {d0-d15}
	\operation\()hi r1, {d16-d31}
.endm

/* void call_with(in, out, function, misalignment) */
	.globl	call_with
	.type	call_with, %function
call_with:
	push	{r3-r11, lr}
	vpush	{d8-d15}
	mov	r4, sp
	sub	sp, sp, r3
	ldr	r5, 2f
1:	ldr	r5, [pc, r5]
	vmrs	r6, fpscr
	push	{r1, r2, r4-r7}

	mov	lr, r0
	DOUBLES	vldmia
	ldr	r0, [lr, #AT_FPSCR]
	vmsr	fpscr, r0
	ldr	r0, [lr, #AT_STATUS]
	msr	apsr_nzcvqg, r0
	ldm	lr, {r0-r12}

	ldr	lr, [sp, #CALLEE]
	blx	lr

	ldr	lr, [sp, #OUT]
	stm	lr, {r0-r12}
	mrs	r0, apsr
	str	r0, [lr, #AT_STATUS]
	vmrs	r0, fpscr
	str	r0, [lr, #AT_FPSCR]
	DOUBLES	vstmia

	ldr	r0, [sp, #OWN_FPSCR]
	vmsr	fpscr, r0
	ldr	r0, [sp, #OWN_STACK]
	mov	sp, r0
	vpop	{d8-d15}
	pop	{r3-r11, pc}
2:	.long	nr_doubles - 1b - 8
END call_with

	.thumb
	.globl	thumb_landing
	.type	thumb_landing, %function
thumb_landing:
	bx	lr
END thumb_landing
