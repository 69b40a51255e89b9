/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The code at the start of every arena. It is data here, and runs only as a
 * copy in a target. A stub makes the frame of frame.h and calls one of:
 *
 *	rseq_call  an entry, an exit or a direct tail call, with rseq
 *	any_call   the same, with either protocol
 *	tail_to	   a tail call to the frame's operand
 *	event	   a custom or a typed event
 *
 * Each keeps every register and the flags. None makes a system call, waits, or
 * writes to a vector register.
 */
#include "arch.h"
#include "frame.h"
#include "trampolines/layout.h"
#include "trampolines/word_sled.inc"

#include "macros.inc"
#include "enrol.inc"
#include "rseq.inc"
#include "atomic.inc"

/* The frame that SAVE makes, from x29. The stub's is above it. */
#define SAVED_X6 16
#define SAVED_SIZE 96
#define STUB(field) (SAVED_SIZE + FRAME_##field)

.macro SCRATCH operation
	\operation x0, x1, [sp, #FRAME_X0]
	\operation x2, x3, [sp, #FRAME_X0 + 16]
	\operation x4, x5, [sp, #FRAME_X0 + 32]
.endm

/* The flags travel in x0. */
.macro OTHERS operation
	\operation x6, x7, [sp, #SAVED_X6]
	\operation x8, x9, [sp, #SAVED_X6 + 16]
	\operation x10, x11, [sp, #SAVED_X6 + 32]
	\operation x12, x13, [sp, #SAVED_X6 + 48]
	\operation x14, x0, [sp, #SAVED_X6 + 64]
.endm

/* After SCRATCH. Leaves the info word in w5. */
.macro SAVE
	stp	x29, x30, [sp, #-SAVED_SIZE]!
	mov	x29, sp
	mrs	x0, nzcv
	OTHERS	stp
	ldr	w5, [x30, #STUB_INFO_AFTER_CALL]
.endm

/* Make room for a long record of \count values. */
.macro RESERVE count
	mov	span, #RECORD_VALUES + 8 * \count
	sub	sp, sp, #(RECORD_VALUES + 8 * \count + 15) & ~15
.endm

/* Copy the two registers from x\first on out of the stub's frame. */
.macro COPY_PAIR first
	ldp	x0, x1, [x29, #STUB(X0) + 8 * \first]
	stp	x0, x1, [sp, #RECORD_VALUES + 8 * \first]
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
	RSEQ_DESCRIPTOR .Lfast, .Lfast
	RSEQ_DESCRIPTOR .Lfast_shed, .Lfast
	RSEQ_DESCRIPTOR .Lwrite_rseq, .Lwrite_rseq
.Lthread_hash:
	.long	THREAD_HASH
.Lstack_factor:
	.long	STACK_FACTOR
	.org	.Lcode + ARENA_DATA_SIZE

/* The common case; anything else starts again below. */
	.org	.Lcode + DETOUR_RSEQ
.Lrseq_call:
	SCRATCH	stp
	RSEQ_TRY .Lfast
	SCRATCH	ldp
	ret

	RSEQ_SHED .Lfast
	SCRATCH	ldp
	ret

	RSEQ_ABORT .Lfast
	b	1f

/* Build on the stack whatever record the info word asks for, and write it. */
.Lany_call:
	SCRATCH	stp
	/* With neither rings nor a template, there is nothing to do. */
1:	ldr	w0, CONTROL_PAGE + CONTROL_NR_RINGS
	ldr	w1, .Lcode + ARENA_TEMPLATE + CONTROL_NR_RINGS
	orr	w0, w0, w1
	cbz	w0, .Lfast_shed_committed
	SAVE
	tbnz	w5, #31, 2f
	mov	span, #16
	sub	sp, sp, #16
	b	.Lwrite_record

2:	lsr	w0, w5, #24
	bic	w0, w0, #TYPE_PROBED
	cmp	w0, #TYPE_ENTER_VALUES
	b.eq	3f
	cmp	w0, #TYPE_ENTER_FIRST_ARG
	ldr	x0, [x29, #STUB(X0)]
	b.eq	.Lwrite_value
	RESERVE	(XTRACE_INTEGER_RESULTS + XTRACE_FLOAT_RESULTS)
	COPY_PAIR 0
	stp	d0, d1, [sp, #RECORD_VALUES + 16]
	stp	d2, d3, [sp, #RECORD_VALUES + 32]
	b	.Lwrite_values

3:	RESERVE	(XTRACE_INTEGER_ARGS + XTRACE_FLOAT_ARGS)
	COPY_PAIR 0
	COPY_PAIR 2
	COPY_PAIR 4
	stp	x6, x7, [sp, #RECORD_VALUES + 48]
	stp	d0, d1, [sp, #RECORD_VALUES + 64]
	stp	d2, d3, [sp, #RECORD_VALUES + 80]
	stp	d4, d5, [sp, #RECORD_VALUES + 96]
	stp	d6, d7, [sp, #RECORD_VALUES + 112]
	b	.Lwrite_values

/* Only the length's low half counts, as on x86-64. */
.Levent:
	SCRATCH	stp
	SAVE
	ldr	x1, [x29, #STUB(PAYLOAD)]
	ldr	w4, [x29, #STUB(LENGTH)]
	cmp	x1, #0
	csel	w4, w4, wzr, ne
	mov	w2, #RECORD_MAX_PAYLOAD
	cmp	w4, w2
	csel	w2, w4, w2, lo
	add	span, w2, #RECORD_VALUES + 8
	add	w0, span, #15
	and	w0, w0, #~15
	sub	sp, sp, x0
	ldr	x0, [x29, #STUB(OPERAND)]
	str	x0, [sp, #RECORD_VALUES]

	/* Read no byte beyond the payload: the next may be unmapped. */
	add	x3, sp, #RECORD_VALUES + 8
1:	cbz	w2, .Lwrite_payload
	sub	w2, w2, #1
	ldrb	w0, [x1, x2]
	strb	w0, [x3, x2]
	b	1b

.Ltail_to:
	SCRATCH	stp
	SAVE
	ldr	x0, [x29, #STUB(OPERAND)]
.Lwrite_value:
	RESERVE	1
	str	x0, [sp, #RECORD_VALUES]

/* Finish a long record of span bytes; write_payload takes its length in w4. */
.Lwrite_values:
	mov	w4, #0
	tbz	w5, #INFO_PROBED_BIT, .Lwrite_payload
	adr	x0, CONTROL_PAGE + CONTROL_TICKETS
	mov	w3, #SHARED_ATTEMPTS
1:	ldxr	w4, [x0]
	add	w1, w4, #1
	stxr	w2, w1, [x0]
	cbz	w2, 2f
	subs	w3, w3, #1
	b.ne	1b
	str	w1, [x0]
2:	mov	w0, w4
	mov	w1, w5
	add	x2, x29, #STUB(SIZE)
	add	x3, sp, #RECORD_VALUES
	bl	.Lprobe_point
.Lwrite_payload:
	and	w0, w5, #RECORD_NUMBER_MASK
	stp	w0, w4, [sp, #RECORD_NUMBER]
	bfxil	w5, span, #0, #24
	add	span, span, #15
	and	span, span, #~15

/*
 * Complete the record at sp with the info word w5, and append it to a ring or
 * count it as shed or lost.
 */
.Lwrite_record:
	add	x0, x29, #STUB(SIZE)
	ADD_STACK 5, 0, 1
	str	x5, [sp, #RECORD_INFO]
	LOAD_TID tid, x1
	adr	control, CONTROL_PAGE
	mov	attempts, #SHARED_ATTEMPTS
	ENROL
	ldr	w0, HEADER(PROTOCOL)
	cmp	w0, #PROTOCOL_RSEQ
	b.ne	.Lwrite_atomic
	mov	attempts, #WRITE_ATTEMPTS
	b	.Lwrite_rseq

	RSEQ_WRITE
	ATOMIC_WRITE

/* The rings may vanish under a thread that is in no section; this page stays. */
.Lstray:
	add	x0, control, #CONTROL_STRAYS
	COUNT

.Lrestore:
	mov	sp, x29
	OTHERS	ldp
	msr	nzcv, x0
	ldp	x29, x30, [sp], #SAVED_SIZE
	SCRATCH	ldp
	ret

	.org	.Lcode + ARENA_TEMPLATE
	.skip	TEMPLATE_SIZE
/* Every kernel emulates a branch, but only recent ones a nop. */
.Lprobe_point:
	b	1f
1:	ret
	.org	.Lcode + DETOUR_ATOMIC
	b	.Lany_call
	.org	.Lcode + DETOUR_TAIL_TO
	b	.Ltail_to
	.org	.Lcode + XTRACE_CODE_SIZE

	.subsection 1
	.short	0
	.globl	xtrace_trampolines
xtrace_trampolines:
	.short	.Lrseq_call - .Lcode
	.short	.Lany_call - .Lcode
	.short	.Ltail_to - .Lcode
	.short	.Levent - .Lcode

	.section .note.GNU-stack, "", %progbits
