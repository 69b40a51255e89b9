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

/* The struct rseq_cs of section \name, which aborts as section \like does. */
.macro RSEQ_DESCRIPTOR name, like
	.balign	32
\name\()_descriptor:
	.long	0, 0
	ARENA_ADDRESS \name\()_start
	.quad	\name\()_committed - \name\()_start
	ARENA_ADDRESS \like\()_abort
.endm

/* An abort continues after this. */
.macro RSEQ_ABORT name
	.long	XTRACE_RSEQ_SIGNATURE
\name\()_abort:
.endm

/* Open a section, with the CPU in x0 and the control page in x1; or go to \fail. */
.macro BEGIN_ARMED name, fail
	RSEQ_BEGIN \name, x1
	adr	x1, CONTROL_PAGE
	ldr	w3, [x1, #CONTROL_NR_RINGS]
	sub	x4, x0, x3
	tbz	x4, #63, \fail
	/*
	 * C, by adding a zero that depends on nr_rings. An acquire would wait for
	 * the last event's release.
	 */
	add	x1, x1, x3, lsr #32
.endm

/* After BEGIN_ARMED, turn the CPU into its ring. */
.macro FIND_RING
	ldp	x3, x4, [x1, #CONTROL_RINGS]
	madd	x0, x0, x4, x3
.endm

/* Count an event of the site whose word is w4, unless it is muted; then fall through as RSEQ_TRY does. */
.macro RSEQ_SHED name
\name\()_shed:
	tbnz	w4, #SITE_COUNTED_BIT, \name\()_shed_committed
	mrs	x0, tpidr_el0
	BEGIN_ARMED \name\()_shed, \name\()_abort
	FIND_RING
	ldr	x1, [x0, #RING_SHED]!
	add	x1, x1, #1
	/* Pairs with the reader's acquire of it, before the site table. */
	stlr	x1, [x0]
\name\()_shed_committed:
.endm

/*
 * One try at a one-slot record. Falls through when done; else goes to
 * \name\()_shed or \name\()_abort. Clobbers x0 to x5, but no flag.
 */
.macro RSEQ_TRY name
	ldr	w5, [x30, #STUB_INFO_AFTER_CALL]
	LOAD_TID w2, x2
	BEGIN_ARMED \name, \name\()_abort
	FIND_SITE 4, 3, 5, x1
	ldr	w4, [x3, x4, lsl #2]
	tbnz	w4, #SITE_SHED_BIT, \name\()_shed
	tbnz	w5, #31, \name\()_abort
	bfi	w5, w4, #INFO_COUNTED_BIT, #1
	bfi	w5, w4, #INFO_UNSTAMPED_BIT, #1
	FIND_SEAT 3, w2, 4
	ldr	w4, [x3]
	eor	w4, w4, w2
	eor	w4, w4, w0
	cbnz	w4, \name\()_abort
	FIND_RING
	ldr	w1, [x1, #CONTROL_MASK]
	add	x4, sp, #FRAME_SIZE
	ADD_STACK 5, 4, 3
	tbnz	w5, #INFO_UNSTAMPED_BIT, 1f
	mrs	x3, cntvct_el0
1:	STAMP	3, w2, 4
	/* B was passed on this CPU, by the writer that stored the limit. */
	ldp	w2, w4, [x0, #RING_HEAD]!
	sub	w4, w2, w4
	tbz	w4, #31, \name\()_abort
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
	mov	cpu, w0
	LOAD_RING
	LOAD_SITE
	ldr	head, [ring, #RING_HEAD]
	LOAD_TAIL w4
	FIND_ROOM w4
	ADMIT	4f, 5f

	/* The fast path stops short of the reserve, and comes back for a stamp. */
	ldr	w0, [ring, #RING_RESERVE]
	sub	w4, w4, w0
	mov	w0, #STAMP_DISTANCE
	cmp	w4, w0
	csel	w4, w0, w4, gt
	add	w4, w4, head
	add	w4, w4, span
	sub	w4, w4, #16

	mrs	x0, cntvct_el0
	STAMP_RECORD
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

	/* Take the seat, if need be: neighbours share its cache line. */
	ldr	x2, [control, #CONTROL_SITES]
	FIND_SEAT 2, tid, 0
	eor	w3, cpu, tid
	ldr	w0, [x2]
	cmp	w0, w3
	add	x0, ring, #RING_HEAD
	b.eq	3f
	str	w3, [x2]
	b	3f

4:	add	x0, ring, #RING_SHED
	b	6f
5:	DATE_LOSS
6:	ldr	x1, [x0]
	add	x1, x1, #1

	/*
	 * The one commit stores either head and limit, or a count. A: pairs
	 * with the reader's acquire of either.
	 */
3:	stlr	x1, [x0]
.Lwrite_rseq_committed:
	b	.Lrestore
.endm
