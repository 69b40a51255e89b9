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

/* Put xtrace_record_stack(x\stack) above the info word in x\info. Clobbers it. */
.macro ADD_STACK info, stack, scratch
	bfi	x\info, x\stack, #32, #32
	and	x\stack, x\stack, #0xffffffff00000000
	ldr	w\scratch, .Lstack_factor
	madd	x\info, x\stack, x\scratch, x\info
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
/* The atomic protocol needs the one, and rseq the other. */
seed	 .req x13
cpu	 .req w13
done	 .req w14
/* Until the record is admitted. */
site	 .req x14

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

/* Note the time of a loss. Leaves the place of their count in x0. */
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

/* With the counter in x0. */
.macro STAMP_RECORD
	STAMP	0, tid, 1
	str	x0, [sp, #RECORD_COUNTER]
.endm

/*
 * Turn the info word in w\info into its index in the site table, in x\index, and
 * load the table into x\sites. \control is the control page. Keeps the flags.
 */
.macro FIND_SITE index, sites, info, control
	ldr	w\sites, [\control, #CONTROL_NR_SITES]
	and	w\index, w\info, #RECORD_NUMBER_MASK
	sub	x\index, x\index, x\sites
	and	x\index, x\index, x\index, asr #63
	add	x\index, x\index, x\sites
	ldr	x\sites, [\control, #CONTROL_SITES]
.endm

/* Turn the site table in x\sites into the address of thread \tid's seat. */
.macro FIND_SEAT sites, tid, scratch
	and	w\scratch, \tid, #NR_SEATS - 1
	add	x\sites, x\sites, x\scratch, lsl #2
	sub	x\sites, x\sites, #4 * NR_SEATS
.endm

/* The address of the word of write_record's site. */
.macro LOAD_SITE
	ldr	x0, [x29, #8]
	ldr	w0, [x0, #STUB_INFO_AFTER_CALL]
	FIND_SITE 0, 2, 0, control
	add	site, x2, x0, lsl #2
.endm

/*
 * Decide on write_record's record, which would leave w4 bytes of the ring free.
 * Falls through if it is to be written. Clobbers x0 to x3.
 *
 *	if the site is muted: finish
 *	if the site is shed: go to \shed
 *	if the ring is full, or under pressure with no credit left:
 *		if the site may be shed: mark it so, and go to \shed
 *		if the ring is full: go to \lost
 *	if the ring is under pressure: take one credit
 */
.macro ADMIT shed, lost
	ldr	w0, [site]
	tbz	w0, #SITE_SHED_BIT, .Lopen\@
	tbz	w0, #SITE_COUNTED_BIT, \shed
	b	.Lrestore
.Lopen\@:
	tbnz	w4, #31, .Lfull\@
	ldr	w1, [ring, #RING_RESERVE]
	cmp	w4, w1
	b.hs	.Ladmitted\@
	tbz	w0, #SITE_MAY_SHED_BIT, .Ladmitted\@
	subs	w1, w0, #SITE_CREDIT
	b.lo	.Lmark\@
	/* If this fails, another writer has paid. */
	ldxr	w2, [site]
	cmp	w2, w0
	b.ne	.Ladmitted\@
	stxr	w2, w1, [site]
	b	.Ladmitted\@

.Lfull\@:
	tbz	w0, #SITE_MAY_SHED_BIT, \lost
.Lmark\@:
	mrs	x1, cntvct_el0
	lsr	x1, x1, #SITE_TIME_SHIFT
	and	w1, w1, #-SITE_CREDIT
	orr	w1, w1, #SITE_SHED | SITE_MAY_SHED
	/* The first mark stays: no event was left out before its time. */
.Lagain\@:
	ldxr	w0, [site]
	tbnz	w0, #SITE_SHED_BIT, \shed
	stxr	w2, w1, [site]
	cbz	w2, \shed
	subs	attempts, attempts, #1
	b.pl	.Lagain\@
	b	.Lstray

.Ladmitted\@:
	cmp	span, #16
	b.ne	.Ltimed\@
	ldr	w1, [sp, #RECORD_INFO]
	bfi	w1, w0, #INFO_COUNTED_BIT, #1
	str	w1, [sp, #RECORD_INFO]
.Ltimed\@:
.endm

/* Into w4, how many bytes the record would leave free if the tail is \tail. */
.macro FIND_ROOM tail
	add	w4, \tail, mask
	sub	w4, w4, head
	sub	w4, w4, span
	add	w4, w4, #16
.endm
