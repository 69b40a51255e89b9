/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The rseq protocol. The kernel restarts a critical section on preemption,
 * migration and signals, so a thread has its CPU's ring to itself until one
 * final store commits. A section loads the rings' address itself: once all
 * sections have been aborted, a disarmed process no longer touches the rings.
 */

/* Open the section that ends at \name\()_committed. \cpu: thread pointer to CPU. */
.macro RSEQ_BEGIN name, cpu
	ldr	r12, HEADER(RSEQ_OFFSET)
	add	\cpu, \cpu, r12
	adr	r12, \name\()_descriptor
	str	r12, [\cpu, #RSEQ_CS]
\name\()_start:
	ldr	\cpu, [\cpu, #RSEQ_CPU_ID]
.endm

/* The section's struct rseq_cs. */
.macro RSEQ_DESCRIPTOR name
	.balign	32
\name\()_descriptor:
	.long	0, 0
	ARENA_ADDRESS \name\()_start
	.long	\name\()_committed - \name\()_start, 0
	ARENA_ADDRESS \name\()_abort
.endm

/* An abort continues after this. */
.macro RSEQ_ABORT name
	.long	XTRACE_RSEQ_SIGNATURE
\name\()_abort:
.endm

/*
 * One try at a one-slot record, whose first two words are in r0 and r1. Falls
 * through when done; else goes to \name\()_abort. Keeps those, and r7.
 */
.macro RSEQ_TRY name
	cmp	r0, #0
	bmi	\name\()_abort
	LOAD_TID r3, r4
	RSEQ_BEGIN \name, r4
	ldr	r5, .Lcontrol_page
	ldr	r6, [r5, #CONTROL_NR_RINGS]
	cmp	r4, r6
	bhs	\name\()_abort
	/* C, as in LOAD_RING. */
	add	r5, r5, r6, lsr #32
	ldr	r2, [r5, #CONTROL_RINGS]
	ldr	r6, [r5, #CONTROL_STRIDE]
	mla	r4, r4, r6, r2
	ldr	r5, [r5, #CONTROL_MASK]
	READ_COUNTER r2, r6
	STAMP	r3, r6
	/* B was passed on this CPU, by the writer that stored the limit. */
	ldr	r6, [r4, #RING_HEAD]
	ldr	r12, [r4, #RING_LIMIT]
	cmp	r6, r12
	bpl	\name\()_abort
	and	r5, r5, r6
	add	r5, r4, r5
	add	r5, r5, #RING_DATA
	stm	r5, {r0-r3}
	pld	[r5, #PREFETCH_DISTANCE]
	add	r6, r6, #16
	/* A: pairs with the reader's acquire of head. */
	dmb	ishst
	str	r6, [r4, #RING_HEAD]
\name\()_committed:
.endm

/* write_record, for this protocol. */
.macro RSEQ_WRITE
	RSEQ_ABORT .Lwrite_rseq
.Lwrite_rseq:
	ATTEMPT
	mrc	p15, 0, r0, c13, c0, 3
	RSEQ_BEGIN .Lwrite_rseq, r0
	LOAD_CONTROL
	cmp	r0, r1
	bhs	.Lwrite_rseq
	LOAD_RING

	/* The limit is the last slot that the reader has freed. */
	LOAD_TAIL lr
	add	lr, lr, mask
	ldr	head, [ring, #RING_HEAD]
	add	r0, head, span
	sub	r0, r0, #16
	cmp	lr, r0
	bpl	1f

	DATE_LOSS
	INCREMENT
	b	3f

1:	STAMP_RECORD
	mov	done, #0
2:	add	r0, sp, done
	ldm	r0, {r0-r3}
	FIND_SLOT head
	stm	r12, {r0-r3}
	add	head, head, #16
	add	done, done, #16
	cmp	done, span
	blo	2b
	mov	r0, head
	mov	r1, lr
	add	r12, ring, #RING_HEAD

	/*
	 * The one commit stores either head and limit, or the loss count. A: pairs
	 * with the reader's acquire of either.
	 */
3:	dmb	ishst
	strd	r0, r1, [r12]
.Lwrite_rseq_committed:
	b	.Lrestore
.endm
