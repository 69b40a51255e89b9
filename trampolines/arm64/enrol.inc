/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What write_record does first, for the sake of rings that processes share. The
 * steps are those of x86_64/enrol.inc.
 */

/* Neither protocol has a use for these yet. */
settings .req x13
roster	 .req x6
home	 .req x14

/* Store \new at \place if that holds zero, or else go to \taken. \old is scratch. */
.macro FILL_IF_ZERO place, new, old, taken
.Lagain\@:
	ldaxr	\old, [\place]
	cbnz	\old, \taken
	stlxr	w3, \new, [\place]
	RETRY	.Lagain\@
.endm

/* Go back to \again if the exclusive store with the status in w3 has failed. */
.macro RETRY again
	cbz	w3, .Lstored\@
	subs	attempts, attempts, #1
	b.pl	\again
	b	.Lleave_out
.Lstored\@:
.endm

.macro ENROL
	mov	settings, control
	ldar	x1, [settings]
	cbnz	x1, 1f
	adr	settings, .Lcode + ARENA_TEMPLATE
	ldr	x1, [settings]
1:	cbz	w1, .Lrestore
	ldr	roster, [settings, #CONTROL_ROSTER]
	cbz	roster, .Lenrolled
	ldr	x0, [settings, #CONTROL_SEED]
	ldr	x1, [roster, #ROSTER_SEED]
	cmp	x0, x1
	b.ne	.Lrestore

	/* A thread that has slept here may find the next attachment's settings. */
	ldr	home, [settings, #CONTROL_HOME]
	cbz	home, .Lrestore

	/* x5 is the word of the thread's bit, and w7 that bit. */
	ubfx	w0, tid, #5, #RECORD_TID_BITS - 5
	add	x5, roster, #ROSTER_KNOWN & ~0xfff
	add	x5, x5, #ROSTER_KNOWN & 0xfff
	add	x5, x5, x0, lsl #2
	mov	w7, #1
	lsl	w7, w7, tid
	ldar	w0, [x5]
	tst	w0, w7
	b.ne	7f

	FILL_IF_ZERO home, tid, w0, 2f
2:	ldr	w1, [home]
	mov	w2, tid
	orr	x1, x2, x1, lsl #32
3:	subs	attempts, attempts, #1
	b.mi	.Lleave_out
	add	w2, w2, #1
	and	w2, w2, #INBOX_SLOTS - 1
	add	x4, roster, x2, lsl #3
	add	x4, x4, #ROSTER_INBOX
	FILL_IF_ZERO x4, x1, x0, 3b
	/* Pairs with the reader's acquire of it, before the inbox. */
	add	x4, roster, #ROSTER_POSTED
5:	ldxr	x0, [x4]
	add	x0, x0, #1
	stlxr	w3, x0, [x4]
	RETRY	5b
6:	ldxr	w0, [x5]
	orr	w0, w0, w7
	stlxr	w3, w0, [x5]
	RETRY	6b

7:	ldr	w0, [home]
	cbnz	w0, 8f
.Lleave_out:
	ldr	x0, [settings, #CONTROL_RINGS]
	add	x0, x0, #RING_LEFT_OUT
	COUNT

	/* The last store is the release of C. */
8:	cmp	settings, control
	b.eq	.Lenrolled
	mov	x2, #TEMPLATE_SIZE - 8
9:	ldr	x1, [settings, x2]
	add	x4, control, x2
	FILL_IF_ZERO x4, x1, x0, 1f
1:	subs	x2, x2, #8
	b.pl	9b
.Lenrolled:
.endm
