/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The atomic protocol, for threads without rseq. Every store of a record is a
 * compare-and-swap against the vacancy mark of that position, lap and
 * attachment. So a writer that is interrupted for any length of time, or for
 * good, blocks nobody and can spoil nothing: its next store just fails.
 *
 * Such a thread cannot learn its CPU, so a hash of its id picks the ring. Head
 * is only a hint to writers, and whoever finds it stale moves it on.
 */

/*
 * Swap w1 for the head that we saw, and go to \then. A: pairs with the reader's
 * acquire of head, and also covers another writer's slot that we have loaded.
 */
.macro MOVE_HEAD then
	add	x0, ring, #RING_HEAD
.Lagain\@:
	ldxr	w2, [x0]
	cmp	w2, head
	b.ne	\then
	stlxr	w2, w1, [x0]
	cbz	w2, \then
	subs	attempts, attempts, #1
	b.pl	.Lagain\@
	b	\then
.endm

/* The slot for \position, into x0. */
.macro FIND_SLOT position
	and	w0, \position, mask
	add	x0, ring, x0
	add	x0, x0, #RING_DATA
.endm

/* write_record, for this protocol. */
.macro ATOMIC_WRITE
.Llost:
	DATE_LOSS
	COUNT
.Lshed:
	add	x0, ring, #RING_SHED
	COUNT

.Lmove_head:
	MOVE_HEAD .Lwrite_atomic
.Lwrite_atomic:
	/* The seed is read first and last, so that all are of one attachment. */
	add	x0, control, #CONTROL_SEED
	ldar	seed, [x0]
	ATTEMPT
	ldr	w0, .Lthread_hash
	mul	w0, w0, tid
	umull	x0, w0, w1
	lsr	x0, x0, #32
	LOAD_RING
	LOAD_SITE
	/* D: pairs with the barrier after a new seed's store. */
	dmb	ishld
	UNLESS_SEED_CHANGED .Lwrite_atomic

	ldr	head, [ring, #RING_HEAD]
	LOAD_TAIL w1
	cmp	head, w1
	b.mi	.Lmove_head
	FIND_ROOM w1
	ADMIT	.Lshed, .Llost

	/* The position stands in for the counter, to tell records apart. */
	mov	w0, head
	ldr	w1, [sp, #RECORD_INFO]
	tst	head, #STAMP_DISTANCE - 1
	cset	w2, ne
	and	w2, w2, w1, lsr #INFO_COUNTED_BIT
	bfi	w1, w2, #INFO_UNSTAMPED_BIT, #1
	str	w1, [sp, #RECORD_INFO]
	cbnz	w2, 1f
	mrs	x0, cntvct_el0

	/*
	 * The record and its position are settled. A child that was forked earlier
	 * must write nothing; one that is forked later writes the same as its parent.
	 */
1:	STAMP_RECORD
	UNLESS_SEED_CHANGED .Lwrite_atomic
	mov	done, #0
2:	add	w1, head, done
	FIND_SLOT w1
	eor	x1, seed, x1, lsl #32
	add	x4, sp, done, uxtw
	ldp	x4, x5, [x4]
3:	ldxp	x2, x3, [x0]
	cmp	x2, x1
	ccmp	x3, x1, #0, eq
	b.ne	5f
	/* For the last slot, this pairs with the reader's acquire of it. */
	stlxp	w2, x4, x5, [x0]
	cbz	w2, 4f
	subs	attempts, attempts, #1
	b.pl	3b
	b	.Lstray
4:	add	done, done, #16
	cmp	done, span
	b.lo	2b
	add	w1, head, span
	UNLESS_SEED_CHANGED 7f
.Lfilled:
	MOVE_HEAD .Lrestore

	/*
	 * A child that was forked by a signal handler may finish our record before
	 * we do. Since the reader may then free the slot, the child leaves the stamp.
	 */
7:	ldr	x0, [sp, #RECORD_COUNTER]
	str	x0, [ring, #RING_HANDED]
	b	.Lfilled

	/* Pairs with the child's A, by way of the reader that has freed the slot. */
5:	dmb	ishld
	ldr	x0, [ring, #RING_HANDED]
	ldr	x1, [sp, #RECORD_COUNTER]
	cmp	x0, x1
	b.eq	.Lrestore

	/* Values recur in later laps; only the stamp shows whose record it is. */
	cmp	x2, x4
	ccmp	x3, x5, #0, eq
	b.ne	6f
	FIND_SLOT head
	ldr	x0, [x0, #RECORD_COUNTER]
	cmp	x0, x1
	b.eq	4b

	/* If another writer's record is in our first slot, step over it. */
6:	cbnz	done, .Lwrite_atomic
	tst	w2, #~RECORD_NUMBER_MASK
	b.eq	.Lwrite_atomic
	/* The barrier above is also D: the slot may be a later attachment's. */
	UNLESS_SEED_CHANGED .Lwrite_atomic
	add	w1, head, #16
	tbz	w2, #31, .Lmove_head
	add	w2, w2, #15
	and	w2, w2, #RECORD_NUMBER_MASK & ~15
	add	w1, head, w2
	b	.Lmove_head
.endm

.macro UNLESS_SEED_CHANGED else
	ldr	x0, [control, #CONTROL_SEED]
	cmp	x0, seed
	b.ne	\else
.endm
