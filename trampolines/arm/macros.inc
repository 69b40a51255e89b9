/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Macros that both write protocols use. The barriers are lettered as in
 * uapi/xtrace_ring.h, which has A and B, and trampolines/arena.h, which has C
 * and D.
 *
 * A CPU that has the generic timer also has LPAE, which makes an aligned ldrd or
 * strd one access.
 */

#define HEADER(field) (.Lcode + HEADER_##field)

/* Load the thread pointer, and the thread's id. */
.macro LOAD_TID tid, pointer
	mrc	p15, 0, \pointer, c13, c0, 3
	ldr	\tid, HEADER(TID_OFFSET)
	ldr	\tid, [\pointer, \tid]
.endm

.macro READ_COUNTER low, high
	mrrc	p15, 1, \low, \high, c14
.endm

/* Turn a thread's id into the last word of its record. */
.macro STAMP tid, counter_high
	bfi	\tid, \counter_high, #RECORD_TID_BITS, #32 - RECORD_TID_BITS
.endm

/*
 * What write_record keeps in registers. The record is at sp. r0 to r3, r12 and
 * lr are scratch.
 */
ring	 .req r4
mask	 .req r5
head	 .req r6
done	 .req r7
span	 .req r8
attempts .req r9
seed_low .req r10

/* The control page into r12, and the number of rings into r1. */
.macro LOAD_CONTROL
	ldr	r12, .Lcontrol_page
	ldr	r1, [r12, #CONTROL_NR_RINGS]
.endm

/* Start an attempt to write, as LOAD_CONTROL; or finish. */
.macro ATTEMPT
	LOAD_CONTROL
	cmp	r1, #0
	beq	.Lrestore
	subs	attempts, attempts, #1
	bmi	.Lstray
.endm

/* After LOAD_CONTROL, load the address and the mask of ring r0. */
.macro LOAD_RING
	/*
	 * C, by adding a zero that depends on nr_rings: pairs with the release of
	 * that, when the page is armed.
	 */
	add	r12, r12, r1, lsr #32
	ldr	r2, [r12, #CONTROL_RINGS]
	ldr	r3, [r12, #CONTROL_STRIDE]
	mla	ring, r0, r3, r2
	ldr	mask, [r12, #CONTROL_MASK]
.endm

.macro LOAD_TAIL tail
	ldr	\tail, [ring, #RING_TAIL]
	/* B: pairs with the reader's release of tail. */
	dmb	ish
.endm

/* Note the time of a loss. Leaves the count of losses in r0:r1, and its place in r12. */
.macro DATE_LOSS
	add	r12, ring, #RING_LOST
	ldrd	r0, r1, [r12]
	ldrd	r2, r3, [r12, #RING_LOST_SEEN - RING_LOST]
	cmp	r0, r2
	cmpeq	r1, r3
	READ_COUNTER r2, r3
	strdeq	r2, r3, [ring, #RING_LOST_SINCE]
	strd	r2, r3, [ring, #RING_LOST_UNTIL]
.endm

.macro INCREMENT
	adds	r0, r0, #1
	adc	r1, r1, #0
.endm

/*
 * Add one to the count at r12. Each step of a debugger fails an exclusive store,
 * so in the end a plain one has to do.
 */
.macro COUNT
	/* Pairs with the reader's acquire of a ring's losses. */
	dmb	ish
	mov	r3, #SHARED_ATTEMPTS
.Lagain\@:
	ldrexd	r0, r1, [r12]
	INCREMENT
	strexd	r2, r0, r1, [r12]
	cmp	r2, #0
	beq	.Lrestore
	subs	r3, r3, #1
	bne	.Lagain\@
	ldrd	r0, r1, [r12]
	INCREMENT
	strd	r0, r1, [r12]
	b	.Lrestore
.endm

.macro STAMP_RECORD
	ldr	r3, [sp, #RECORD_THREAD]
	READ_COUNTER r2, r0
	STAMP	r3, r0
	strd	r2, r3, [sp, #RECORD_COUNTER]
.endm

/* The slot for \position, into r12. */
.macro FIND_SLOT position
	and	r12, \position, mask
	add	r12, ring, r12
	add	r12, r12, #RING_DATA
.endm
