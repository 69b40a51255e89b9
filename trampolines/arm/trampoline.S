/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The code at the start of every arena. It is data here, and runs only as a
 * copy in a target. A stub pushes r0 to r7, r12 and lr, puts the function's
 * stack pointer in r1, and calls one of:
 *
 *	rseq_call  an entry, an exit or a direct tail call, with rseq
 *	any_call   the same, with either protocol
 *	tail_to	   a tail call to r0
 *
 * Each keeps the flags and the registers that the stub has not pushed. None
 * makes a system call, waits, or writes to a floating-point register.
 */
#include "arch.h"
#include "trampolines/layout.h"
#include "trampolines/word_sled.inc"

	.syntax	unified
	.arch	armv7-a
	.fpu	vfpv3-d16
	.arm

/* The frame that SAVE makes, from fp. The stub's is above it. */
#define SEED_HIGH -4
#define STUB_R0 24

#include "macros.inc"
#include "rseq.inc"
#include "atomic.inc"

/* Takes the flags in r7, and leaves the info word there. */
.macro SAVE
	push	{r7-r11, lr}
	mov	fp, sp
	sub	sp, sp, #8
	ldr	r7, [lr, #STUB_INFO_AFTER_CALL]
.endm

/* Make room for a long record of \count values. */
.macro RESERVE count
	mov	span, #RECORD_VALUES + 8 * \count
	sub	sp, sp, #(RECORD_VALUES + 8 * \count + 15) & ~15
.endm

/* Fill a long record with r0 and on, each with r3 above it, and then d0 and on. */
.macro STORE_VALUES integers, floats
	RESERVE	(\integers + \floats)
	.irp	n, 0, 1, 2, 3
	.if	\n < \integers
	ldr	r2, [fp, #STUB_R0 + 4 * \n]
	strd	r2, r3, [sp, #RECORD_VALUES + 8 * \n]
	.endif
	.endr
	add	r2, sp, #RECORD_VALUES + 8 * \integers
	.if	\floats == 4
	vstm	r2, {d0-d3}
	.else
	vstm	r2, {d0-d7}
	.endif
.endm

	.section .rodata
	.subsection 1
	.globl	xtrace_fixups
xtrace_fixups:

	.subsection 0
	.balign	64
	.globl	xtrace_code
xtrace_code:
.Lcode:
	.skip	ARENA_HEADER_SIZE
	RSEQ_DESCRIPTOR .Lfast
	RSEQ_DESCRIPTOR .Lwrite_rseq
.Lcontrol_page:
	ARENA_ADDRESS .Lcode + XTRACE_ARENA_PAGE
.Lthread_hash:
	.long	THREAD_HASH
	.org	.Lcode + ARENA_DATA_SIZE

/* The common case; anything else starts again below. */
.Lrseq_call:
	mrs	r7, apsr
	ldr	r0, [lr, #STUB_INFO_AFTER_CALL]
	RSEQ_TRY .Lfast
	msr	apsr_nzcvq, r7
	bx	lr

	RSEQ_ABORT .Lfast
	b	1f

/* Build on the stack whatever record the info word asks for, and write it. */
.Lany_call:
	mrs	r7, apsr
1:	SAVE
	cmp	r7, #0
	bmi	2f
	mov	span, #16
	sub	sp, sp, #16
	b	.Lwrite_record

2:	lsr	r2, r7, #24
	cmp	r2, #TYPE_ENTER_FIRST_ARG
	ldreq	r0, [fp, #STUB_R0]
	beq	.Lwrite_value
	mov	r3, #0
	cmp	r2, #TYPE_ENTER_VALUES
	beq	3f
	STORE_VALUES XTRACE_INTEGER_RESULTS, XTRACE_FLOAT_RESULTS
	b	.Lwrite_values
3:	STORE_VALUES XTRACE_INTEGER_ARGS, XTRACE_FLOAT_ARGS
	b	.Lwrite_values

.Ltail_to:
	mrs	r7, apsr
	SAVE
.Lwrite_value:
	RESERVE	1
	mov	r3, #0
	str	r0, [sp, #RECORD_VALUES]
	str	r3, [sp, #RECORD_VALUES + 4]

/* Finish a long record of span bytes. r3 is zero. */
.Lwrite_values:
	bic	r2, r7, #~RECORD_NUMBER_MASK
	strd	r2, r3, [sp, #RECORD_NUMBER]
	bfi	r7, span, #0, #24
	add	span, span, #15
	bic	span, span, #15

/*
 * Complete the record at sp with the info word r7 and the stack pointer r1, and
 * append it to a ring or count a loss.
 */
.Lwrite_record:
	LOAD_TID r2, r0
	str	r7, [sp, #RECORD_INFO]
	str	r1, [sp, #RECORD_STACK]
	str	r2, [sp, #RECORD_THREAD]
	mov	attempts, #SHARED_ATTEMPTS
	ldr	r0, HEADER(PROTOCOL)
	cmp	r0, #PROTOCOL_RSEQ
	bne	.Lwrite_atomic
	mov	attempts, #WRITE_ATTEMPTS
	b	.Lwrite_rseq

	RSEQ_WRITE
	ATOMIC_WRITE

/* The rings may vanish under a thread that is in no section; this page stays. */
.Lstray:
	ldr	r12, .Lcontrol_page
	add	r12, r12, #CONTROL_STRAYS
	COUNT

.Lrestore:
	mov	sp, fp
	pop	{r7-r11, lr}
	msr	apsr_nzcvq, r7
	bx	lr

	.org	.Lcode + XTRACE_CODE_SIZE

	.subsection 1
	.short	0
	.globl	xtrace_trampolines
xtrace_trampolines:
	.short	.Lrseq_call - .Lcode
	.short	.Lany_call - .Lcode
	.short	.Ltail_to - .Lcode
	/* Compilers make no event sleds here. */
	.short	0

	.section .note.GNU-stack, "", %progbits
