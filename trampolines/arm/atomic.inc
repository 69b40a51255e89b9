/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The atomic protocol, for threads without rseq. Every store of a record is a
 * compare-and-swap against the vacancy mark of that position, lap and
 * attachment. So a writer that is interrupted for any length of time, or for
 * good, blocks nobody and can spoil nothing: its next store just fails.
 *
 * Such a thread cannot learn its CPU, so a hash of its id picks the ring. Head
 * is only a hint to writers, and whoever finds it stale moves it on. A swap takes
 * half a slot, so even a one-slot record can be found unfinished.
 */

/* Swap r1 for the head that we saw, and go to \then. */
.macro MOVE_HEAD then
	/*
	 * A: pairs with the reader's acquire of head, and also covers another
	 * writer's word that we have loaded.
	 */
	dmb	ish
	add	r12, ring, #RING_HEAD
.Lagain\@:
	ldrex	r0, [r12]
	cmp	r0, head
	bne	\then
	strex	r0, r1, [r12]
	cmp	r0, #0
	beq	\then
	subs	attempts, attempts, #1
	bpl	.Lagain\@
	b	\then
.endm

/* Clobbers r2, r3 and r12. */
.macro UNLESS_SEED_CHANGED else
	ldr	r12, .Lcontrol_page
	ldrd	r2, r3, [r12, #CONTROL_SEED]
	ldr	r12, [fp, #SEED_HIGH]
	cmp	r2, seed_low
	cmpeq	r3, r12
	bne	\else
.endm

/* write_record, for this protocol. */
.macro ATOMIC_WRITE
.Lmove_head:
	MOVE_HEAD .Lwrite_atomic
.Lwrite_atomic:
	/* The seed is read first and last, so that all are of one attachment. */
	ldr	r12, .Lcontrol_page
	ldrd	r0, r1, [r12, #CONTROL_SEED]
	mov	seed_low, r0
	str	r1, [fp, #SEED_HIGH]
	/* D: these two pair with the barrier after a new seed's store. */
	dmb	ish
	ATTEMPT
	ldr	r0, [sp, #RECORD_THREAD]
	ubfx	r0, r0, #0, #RECORD_TID_BITS
	ldr	r2, .Lthread_hash
	mul	r2, r0, r2
	umull	r3, r0, r2, r1
	LOAD_RING
	dmb	ish
	UNLESS_SEED_CHANGED .Lwrite_atomic

	ldr	head, [ring, #RING_HEAD]
	LOAD_TAIL r1
	subs	r0, head, r1
	bmi	.Lmove_head
	add	r0, r0, span
	sub	r0, r0, #16
	cmp	r0, mask
	bls	1f

	DATE_LOSS
	COUNT

	/*
	 * The record and its position are settled. A child that was forked earlier
	 * must write nothing; one that is forked later writes the same as its parent.
	 */
1:	STAMP_RECORD
	UNLESS_SEED_CHANGED .Lwrite_atomic
	mov	done, #0
2:	bic	r0, done, #8
	add	r0, head, r0
	ldr	lr, [fp, #SEED_HIGH]
	eor	lr, lr, r0
	FIND_SLOT r0
	and	r0, done, #8
	add	r12, r12, r0
	ldrd	r2, r3, [sp, done]
	add	done, done, #8
	cmp	done, span
	bne	3f
	/* Pairs with the reader's acquire of the last word. */
	dmb	ish
3:	ldrexd	r0, r1, [r12]
	cmp	r0, seed_low
	cmpeq	r1, lr
	bne	5f
	strexd	r0, r2, r3, [r12]
	cmp	r0, #0
	beq	4f
	subs	attempts, attempts, #1
	bpl	3b
	b	.Lstray
4:	cmp	done, span
	blo	2b
	add	r1, head, span
	UNLESS_SEED_CHANGED 7f
.Lfilled:
	MOVE_HEAD .Lrestore

	/*
	 * A child that was forked by a signal handler may finish our record before
	 * we do. Since the reader may then free the slot, the child leaves the stamp.
	 */
7:	ldrd	r2, r3, [sp, #RECORD_COUNTER]
	strd	r2, r3, [ring, #RING_HANDED]
	b	.Lfilled

	/* Pairs with the child's A, by way of the reader that has freed the slot. */
5:	dmb	ish
	ldr	r12, [ring, #RING_HANDED]
	ldr	lr, [sp, #RECORD_COUNTER]
	cmp	r12, lr
	ldreq	r12, [ring, #RING_HANDED + 4]
	ldreq	lr, [sp, #RECORD_THREAD]
	cmpeq	r12, lr
	beq	.Lrestore

	/*
	 * Values recur in later laps; only the stamp shows whose record it is. And
	 * a last word of zero is how the reader cancels a record.
	 */
	cmp	r0, r2
	cmpeq	r1, r3
	bne	6f
	cmp	done, #8
	beq	2b
	orrs	r0, r0, r1
	cmpeq	done, span
	beq	6f
	FIND_SLOT head
	ldrd	r0, r1, [r12, #RECORD_COUNTER]
	ldrd	r2, r3, [sp, #RECORD_COUNTER]
	cmp	r0, r2
	cmpeq	r1, r3
	beq	4b

	/* Step over the record in our first slot, whether it is ours or not. */
6:	cmp	done, #8
	ldrne	r0, [sp, #RECORD_INFO]
	tst	r0, #~RECORD_NUMBER_MASK
	beq	.Lwrite_atomic
	/* D again: the slot may be a later attachment's. */
	dmb	ish
	UNLESS_SEED_CHANGED .Lwrite_atomic
	add	r1, head, #16
	cmp	r0, #0
	bpl	.Lmove_head
	add	r0, r0, #15
	bic	r0, r0, #~RECORD_NUMBER_MASK
	bic	r0, r0, #15
	add	r1, head, r0
	b	.Lmove_head
.endm
