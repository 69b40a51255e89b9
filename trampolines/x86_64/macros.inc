/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Macros that both write protocols use. */
#include "arch.h"
#include "code.h"
#include "trampolines/layout.h"

/* In write_record, where the stub's info word is, from rbp. */
#define INFO 16
#define INFO_UNTIMED (1 << INFO_COUNTED_BIT | 1 << INFO_UNSTAMPED_BIT)
#define SEATS (-4 * NR_SEATS)

#define CONTROL(field) (.Lcode + XTRACE_ARENA_PAGE + CONTROL_##field)(%rip)

/* Have the @size bytes before here adjusted for each arena. */
.macro FIXUP kind, size=4
.Lfixup\@:
	.subsection 1
	.short	\kind, .Lfixup\@ - \size - .Lcode
	.subsection 0
.endm

/* Turn the counter in edx:eax into a record's second word, in rax. */
.macro STAMP
	shl	$RECORD_TID_BITS, %edx
	or	%fs:0, %edx
	FIXUP	FIXUP_TID
	shl	$32, %rdx
	or	%rdx, %rax
.endm

/* xtrace_record_stack(), in place: one product has both of its terms. */
.macro FOLD_STACK reg
	rol	$32, \reg
	imul	.Lstack_factor(%rip), \reg
	shr	$32, \reg
.endm

/*
 * A record's stack, into eax: of \given, or else \depth up our own. There a
 * detour's stub has put how much further up it is, past the red zone.
 */
.macro LOAD_STACK depth, given
	.ifb	\given
	lea	\depth(%rsp), %rax
	.else
	.ifc	\given, detour
	lea	\depth + 8 + RED_ZONE(%rsp), %rax
	add	\depth(%rsp), %rax
	.else
	mov	\given, %rax
	.endif
	.endif
	FOLD_STACK %rax
.endm

/* Not pushf: that would save a debugger's trap flag, and popf would set it. */
.macro PUSH_FLAGS
	lahf
	seto	%al
	push	%rax
.endm

.macro POP_FLAGS
	pop	%rax
	add	$0x7f, %al
	sahf
.endm

/* Note the time, in edx:eax, of a loss on the ring in rdi. */
.macro DATE_LOSS
	shl	$32, %rdx
	or	%rax, %rdx
	mov	RING_LOST(%rdi), %rax
	cmp	RING_LOST_SEEN(%rdi), %rax
	jne	.Lnot_first\@
	mov	%rdx, RING_LOST_SINCE(%rdi)
.Lnot_first\@:
	mov	%rdx, RING_LOST_UNTIL(%rdi)
.endm

/* Start an attempt to write, of which r9d are left; or return. */
.macro ATTEMPT
	cmpl	$0, CONTROL(NR_RINGS)
	je	.Lreturn
	dec	%r9d
	js	.Lstray
.endm

/* Turn the info word in \reg into its index in the site table. */
.macro SITE_INDEX reg
	and	$RECORD_NUMBER_MASK, \reg
	cmp	CONTROL(NR_SITES), \reg
	cmovae	CONTROL(NR_SITES), \reg
.endm

/* Go to \else unless this thread last wrote to ring ecx. \sites is the table. */
.macro UNLESS_SEATED else, sites, scratch, scratch32
	mov	%fs:0, \scratch32
	FIXUP	FIXUP_TID
	and	$NR_SEATS - 1, \scratch32
	mov	SEATS(\sites, \scratch, 4), \scratch32
	xor	%fs:0, \scratch32
	FIXUP	FIXUP_TID
	cmp	\scratch32, %ecx
	jne	\else
.endm

/* Note that this thread writes to \ring. Neighbours share the cache line. */
.macro TAKE_SEAT ring, sites
	mov	%fs:0, %edx
	FIXUP	FIXUP_TID
	xor	%edx, \ring
	and	$NR_SEATS - 1, %edx
	cmp	\ring, SEATS(\sites, %rdx, 4)
	je	.Lseated\@
	mov	\ring, SEATS(\sites, %rdx, 4)
.Lseated\@:
.endm

/*
 * Decide on write_record's record, whose site's word is at r12, for the ring in
 * rdi. ebx is how many bytes that would leave free, and is kept. Falls through if
 * it is to be written. Clobbers rax and rdx.
 *
 *	if the site is muted: return
 *	if the site is shed: go to \shed
 *	if the ring is full, or under pressure with no credit left:
 *		if the site may be shed: mark it so, and go to \shed
 *		if the ring is full: go to \lost
 *	if the ring is under pressure: take one credit
 */
.macro ADMIT shed, lost
	mov	(%r12), %eax
	test	$SITE_SHED, %al
	jz	.Lopen\@
	test	$SITE_COUNTED, %al
	jz	\shed
	ret
.Lopen\@:
	test	%ebx, %ebx
	js	.Lfull\@
	cmp	RING_RESERVE(%rdi), %ebx
	jae	.Ladmitted\@
	test	$SITE_MAY_SHED, %al
	jz	.Ladmitted\@
	mov	%eax, %edx
	sub	$SITE_CREDIT, %edx
	jb	.Lmark\@
	/* If this fails, another writer has paid. */
	lock cmpxchg %edx, (%r12)
	jmp	.Ladmitted\@

.Lfull\@:
	test	$SITE_MAY_SHED, %al
	jz	\lost
.Lmark\@:
	rdtsc
	shrd	$SITE_TIME_SHIFT, %edx, %eax
	and	$-SITE_CREDIT, %eax
	lea	SITE_SHED | SITE_MAY_SHED(%rax), %edx
	/* The first mark stays: no event was left out before its time. */
.Lagain\@:
	mov	(%r12), %eax
	test	$SITE_SHED, %al
	jnz	\shed
	lock cmpxchg %edx, (%r12)
	jne	.Lagain\@
	jmp	\shed

.Ladmitted\@:
	test	$SITE_COUNTED, %al
	jz	.Ltimed\@
	cmp	$16, %r8d
	jne	.Ltimed\@
	orl	$1 << INFO_COUNTED_BIT, 8 + RECORD_INFO(%rsp)
.Ltimed\@:
.endm

/*
 * Turn ebx, the bytes that are free behind the slot at position \last, into the
 * position up to which the fast path may go. It stops short of the reserve, and
 * comes back for a stamp.
 */
.macro FIND_LIMIT last
	sub	RING_RESERVE(%rdi), %ebx
	mov	$STAMP_DISTANCE, %eax
	cmp	%eax, %ebx
	cmovg	%eax, %ebx
	add	\last, %ebx
.endm
