/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Hand-written functions that state their own plans, for unit/plan_test.c. Each
 * that has a plan is also run, as long f(long n, long *pointer), for n below 4.
 */

/* One line of the plan: @text is true of what starts @offset bytes from here. */
.macro IS text, offset=0
.Lis\@:
	.pushsection .expected, "a"
	.balign	4
	.long	.Lis\@ + \offset - .
	.asciz	"\text"
	.popsection
.endm

/* No island reaches over this, and no padding runs on into it. */
.macro WALL
	.cfi_startproc
#ifdef __x86_64__
	.fill	130, 1, 0xf4
	.balign	64, 0xf4
#else
	brk	#0
#endif
	.cfi_endproc
.endm

.macro FUNCTION name
	.type	\name, %function
\name:
	.cfi_startproc
.endm

.macro CASE name
	FUNCTION \name
	IS	"case \name"
.endm

.macro REFUSED name, reason
	CASE	\name
	IS	"no detour: \reason"
.endm

.macro END padding=0
	.cfi_endproc
	.rept	\padding
	nop
	.endr
	WALL
.endm

	.section .note.GNU-stack, "", %progbits
	.text
	.balign	64
