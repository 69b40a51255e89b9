/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Macros that both write protocols use. The barriers are lettered as in
 * uapi/xtrace_ring.h, which has A and B, and trampolines/arena.h, which has C
 * and D.
 */

#define HEADER(field) (.Lcode + HEADER_##field)
#define CONTROL_PAGE (.Lcode + XTRACE_ARENA_PAGE)

/* Load the thread pointer into x0, and the thread's id. */
.macro LOAD_TID tid, scratch
	mrs	x0, tpidr_el0
	ldrsw	\scratch, HEADER(TID_OFFSET)
	ldr	\tid, [x0, \scratch]
.endm

/* Turn the counter in x\stamp into a record's second word. */
.macro STAMP stamp, tid, scratch
	lsr	x\scratch, x\stamp, #32
	orr	w\scratch, \tid, w\scratch, lsl #RECORD_TID_BITS
	bfi	x\stamp, x\scratch, #32, #32
.endm

/*
 * What write_record keeps in registers. The record is at sp. x0 to x5 are
 * scratch.
 */
ring	 .req x6
mask	 .req w7
span	 .req w8
attempts .req w9
control	 .req x10
head	 .req w11
tid	 .req w12
seed	 .req x13
done	 .req w14

/* Start an attempt to write, with the number of rings in w1; or finish. */
.macro ATTEMPT
	/* C: pairs with the release of nr_rings, when the page is armed. */
	ldar	w1, [control]
	cbz	w1, .Lrestore
	subs	attempts, attempts, #1
	b.mi	.Lstray
.endm

/* Load the address and the mask of ring x0. */
.macro LOAD_RING
	ldp	x2, x3, [control, #CONTROL_RINGS]
	madd	ring, x0, x3, x2
	ldr	mask, [control, #CONTROL_MASK]
.endm

/* Load the tail into \tail. B: pairs with the reader's release of it. */
.macro LOAD_TAIL tail
	add	x0, ring, #RING_TAIL
	ldar	\tail, [x0]
.endm

/* Note the time of a loss. Leaves the count of losses in x1, and its place in x0. */
.macro DATE_LOSS
	mrs	x2, cntvct_el0
	ldr	x1, [ring, #RING_LOST]
	ldr	x0, [ring, #RING_LOST_SEEN]
	cmp	x0, x1
	b.ne	.Lnot_first\@
	str	x2, [ring, #RING_LOST_SINCE]
.Lnot_first\@:
	str	x2, [ring, #RING_LOST_UNTIL]
	add	x0, ring, #RING_LOST
.endm

/*
 * Add one to the count at x0; the release pairs with the reader's acquire of a
 * ring's losses. Each step of a debugger fails an exclusive store, so in the
 * end a plain one has to do.
 */
.macro COUNT
	mov	w3, #SHARED_ATTEMPTS
.Lagain\@:
	ldxr	x1, [x0]
	add	x1, x1, #1
	stlxr	w2, x1, [x0]
	cbz	w2, .Lrestore
	subs	w3, w3, #1
	b.ne	.Lagain\@
	ldr	x1, [x0]
	add	x1, x1, #1
	stlr	x1, [x0]
	b	.Lrestore
.endm

.macro STAMP_RECORD
	mrs	x0, cntvct_el0
	STAMP	0, tid, 1
	str	x0, [sp, #RECORD_COUNTER]
.endm
