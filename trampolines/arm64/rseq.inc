/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The rseq protocol. The kernel restarts a critical section on preemption,
 * migration and signals, so a thread has its CPU's ring to itself until one
 * final store commits. A section loads the rings' address itself: once all
 * sections have been aborted, a disarmed process no longer touches the rings.
 */

/* Open the section that ends at \name\()_committed. x0: thread pointer to CPU. */
.macro RSEQ_BEGIN name, scratch
	ldrsw	\scratch, HEADER(RSEQ_OFFSET)
	add	x0, x0, \scratch
	adr	\scratch, \name\()_descriptor
	str	\scratch, [x0, #RSEQ_CS]
\name\()_start:
	ldr	w0, [x0, #RSEQ_CPU_ID]
.endm

/* The section's struct rseq_cs. */
.macro RSEQ_DESCRIPTOR name
	.balign	32
\name\()_descriptor:
	.long	0, 0
	ARENA_ADDRESS \name\()_start
	.quad	\name\()_committed - \name\()_start
	ARENA_ADDRESS \name\()_abort
.endm

/* An abort continues after this. */
.macro RSEQ_ABORT name
	.long	XTRACE_RSEQ_SIGNATURE
\name\()_abort:
.endm

/*
 * One try at a one-slot record. Falls through when done; else goes to
 * \name\()_abort. Clobbers x0 to x5, but no flag.
 */
.macro RSEQ_TRY name
	ldr	w5, [x30, #STUB_INFO_AFTER_CALL]
	tbnz	w5, #31, \name\()_abort
	LOAD_TID w2, x2
	RSEQ_BEGIN \name, x1
	adr	x1, CONTROL_PAGE
	ldr	w3, [x1, #CONTROL_NR_RINGS]
	sub	x4, x0, x3
	tbz	x4, #63, \name\()_abort
	/*
	 * C, by adding a zero that depends on nr_rings. An acquire would wait for
	 * the last event's release.
	 */
	add	x1, x1, x3, lsr #32
	ldp	x3, x4, [x1, #CONTROL_RINGS]
	madd	x0, x0, x4, x3
	ldr	w1, [x1, #CONTROL_MASK]
	mrs	x3, cntvct_el0
	STAMP	3, w2, 4
	/* B was passed on this CPU, by the writer that stored the limit. */
	ldp	w2, w4, [x0, #RING_HEAD]!
	sub	w4, w2, w4
	tbz	w4, #31, \name\()_abort
	add	x4, sp, #FRAME_SIZE
	bfi	x5, x4, #32, #32
	and	w1, w1, w2
	add	x1, x0, x1
	str	x5, [x1, #RING_DATA - RING_HEAD + RECORD_INFO]
	str	x3, [x1, #RING_DATA - RING_HEAD + RECORD_COUNTER]
	prfm	pstl1keep, [x1, #RING_DATA + PREFETCH_DISTANCE]
	add	w2, w2, #16
	/* A: pairs with the reader's acquire of head. */
	stlr	w2, [x0]
\name\()_committed:
.endm

/* write_record, for this protocol. */
.macro RSEQ_WRITE
	RSEQ_ABORT .Lwrite_rseq
.Lwrite_rseq:
	ATTEMPT
	mrs	x0, tpidr_el0
	RSEQ_BEGIN .Lwrite_rseq, x1
	/* C again, now that a fence would abort us. */
	ldar	w1, [control]
	cmp	w0, w1
	b.hs	.Lwrite_rseq
	LOAD_RING

	/* The limit is the last slot that the reader has freed. */
	LOAD_TAIL w4
	add	w4, w4, mask
	ldr	head, [ring, #RING_HEAD]
	add	w0, head, span
	sub	w0, w0, #16
	cmp	w4, w0
	b.pl	1f

	DATE_LOSS
	add	x1, x1, #1
	b	3f

1:	STAMP_RECORD
	mov	x5, sp
	add	w1, head, span
2:	and	w0, head, mask
	add	x0, ring, x0
	add	x0, x0, #RING_DATA
	ldp	x2, x3, [x5], #16
	stp	x2, x3, [x0]
	add	head, head, #16
	cmp	head, w1
	b.ne	2b
	bfi	x1, x4, #32, #32
	add	x0, ring, #RING_HEAD

	/*
	 * The one commit stores either head and limit, or the loss count. A: pairs
	 * with the reader's acquire of either.
	 */
3:	stlr	x1, [x0]
.Lwrite_rseq_committed:
	b	.Lrestore
.endm
