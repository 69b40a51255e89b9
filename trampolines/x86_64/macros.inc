/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Macros that both write protocols use. */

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

/*
 * A record's stack pointer, into eax: \given, or else \depth up our own. There a
 * detour's stub has put how much further up it is, past the red zone.
 */
.macro LOAD_STACK depth, given
	.ifb	\given
	lea	\depth(%rsp), %eax
	.else
	.ifc	\given, detour
	lea	\depth + 8 + RED_ZONE(%rsp), %eax
	add	\depth(%rsp), %eax
	.else
	mov	\given, %eax
	.endif
	.endif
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

/* Note the time, in edx:eax, of a loss on the ring in rdi. Leaves rax = lost. */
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
