/* SPDX-License-Identifier: GPL-2.0-only */
#include "cases.inc"

.macro PUSH_FRAME
	stp	x29, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
.endm

.macro POP_FRAME
	ldp	x29, x30, [sp], #16
	.cfi_def_cfa_offset 0
.endm

.macro RETURN
	IS	"exit 4"
	IS	"return"
	ret
.endm

FUNCTION helper
	add	x0, x0, #100
	ret
END

CASE has_a_frame
	IS	"entry 4"
	PUSH_FRAME
	bl	helper
	POP_FRAME
	RETURN
END

CASE one_patch_serves_both_ends
	IS	"entry 4"
	IS	"return"
	ret
END

CASE landing_pads_stay
	hint	#34	/* bti c */
	hint	#25	/* paciasp */
	.cfi_negate_ra_state
	IS	"entry 4"
	PUSH_FRAME
	POP_FRAME
	hint	#29	/* autiasp */
	RETURN
END

CASE load_stays
	ldr	x9, [x1]
	IS	"entry 4"
	add	x0, x0, x9
	RETURN
END

CASE load_loses_an_argument
	IS	"loses arguments"
	ldr	x0, [x1]
	IS	"entry 4"
	IS	"return"
	ret
END

CASE page_is_relocated
	IS	"entry 4"
	adrp	x9, seven
	ldr	w0, [x9, :lo12:seven]
	RETURN
END

CASE address_is_relocated
	IS	"entry 4"
	adr	x9, seven
	ldr	w0, [x9]
	RETURN
END

CASE cbz_is_relocated
	IS	"entry 4"
	cbz	x0, 1f
	mov	x0, #9
1:	RETURN
END

CASE tbnz_is_relocated
	IS	"entry 4"
	tbnz	x0, #1, 1f
	mov	x0, #9
1:	RETURN
END

CASE conditional_tail_call_keeps_the_flags
	IS	"entry 4"
	cmp	x0, #2
	IS	"exit 4"
	IS	"tail if helper"
	b.lt	helper
	cset	x0, eq
	RETURN
END

CASE tail_call_by_the_plt
	IS	"entry 4"
	IS	"tail labs"
	b	labs
END

CASE tail_call_by_a_register
	IS	"entry 4"
	adr	x16, helper
	IS	"exit 4"
	IS	"tail to"
	br	x16
END

CASE loop_to_the_start_is_no_call
1:	IS	"entry 4"
	subs	x0, x0, #1
	ldr	x9, [x1]
	add	x9, x9, #1
	str	x9, [x1]
	IS	"exit 4"
	IS	"loop if"
	b.pl	1b
	RETURN
END

REFUSED loop_starts_with_a_load, "it loops back to its first instruction"
1:	ldr	x0, [x0]
	IS	"loop if"
	cbnz	x0, 1b
	IS	"return"
	ret
END

REFUSED exclusive_sequence_stays, "there is no room for a jump at its entry"
	ldxr	x9, [x1]
	add	x9, x9, #1
	stxr	w0, x9, [x1]
	IS	"return"
	ret
END

REFUSED exit_within_an_exclusive_sequence, "there is no room for a jump at one of its exits"
	mov	x10, #1
	ldxr	x9, [x1]
	IS	"tail if helper"
	cbz	x9, helper
	stxr	w0, x10, [x1]
	IS	"return"
	ret
END

REFUSED system_call_stays, "there is no room for a jump at its entry"
	svc	#0
	IS	"return"
	ret
END

CASE jump_table_is_no_exit
	IS	"entry 4"
	cmp	w0, #2
	b.hi	2f
	adrp	x9, .Ltable
	add	x9, x9, :lo12:.Ltable
	ldrb	w9, [x9, w0, uxtw]
	adr	x10, 1f
	add	x9, x10, w9, sxtb #2
	br	x9
1:	add	x0, x0, #10
3:	add	x0, x0, #10
2:	RETURN
END
	.pushsection .rodata
.Ltable:
	.byte	(3b - 1b) / 4, 0, (2b - 1b) / 4
	/* Were this an entry, it would lead to the first instruction. */
	.byte	(jump_table_is_no_exit - 1b) / 4
	.popsection

REFUSED jump_is_computed, "it computes where to jump"
	adr	x9, 1f
	add	x9, x9, x0, lsl #2
	br	x9
1:	ret
	ret
END

REFUSED has_a_literal_that_looks_like_a_return, "it may hold data among its code"
	mov	x9, #0
	ldr	w0, 1f
1:	ret
END

	IS	"case has_a_cold_part"
	.cfi_startproc
	.cfi_def_cfa_offset 16
.Lcold:
	mov	x0, #50
	POP_FRAME
	RETURN
END
FUNCTION has_a_cold_part
	IS	"entry 4"
	PUSH_FRAME
	cbz	x0, .Lcold
	POP_FRAME
	RETURN
END

REFUSED table_omits_the_epilogue, "its unwind table does not follow its stack"
	PUSH_FRAME
	ldp	x29, x30, [sp], #16
	ret
END

REFUSED returns_to_another_frame, "its unwind table does not follow its stack"
	add	sp, sp, x4
	ret
END

REFUSED is_like_clone, "it jumps to code that is not the start of a function"
	mov	x8, #220
	svc	#0
	cbz	x0, 1f
	ret
END
	.cfi_startproc
	.cfi_undefined x30
1:	brk	#0
	.cfi_endproc

REFUSED vfork, "it returns twice"
	mov	x8, #220
	svc	#0
	IS	"return"
	ret
END

	.data
	.balign	4
seven:	.long	7
