/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Functions that are nothing but sleds, and a caller that has a value of its
 * own in every register. No compiler would keep them all live at once.
 */
#include "selftests/targets/registers-x86_64.h"
#include "selftests/targets/sleds.inc"

/*
 * An entry or exit sled may change the flags; a tail sled must not. No detour
 * may, so without sleds the caller sets and notes them.
 */
#ifdef NO_SLEDS
#define IN_CALLER 1
#else
#define IN_CALLER 0
#endif

.macro SET_FLAGS in_caller=0
	.if	\in_caller == IN_CALLER
	push	flags_in(%rip)
	popf
	.endif
.endm

.macro NOTE_FLAGS in_caller=0
	.if	\in_caller == IN_CALLER
	pushf
	pop	flags_out(%rip)
	.endif
.endm

	.text
FUNCTION probe_return
	SET_FLAGS
	NOTE_FLAGS
	SLED	probe_return, KIND_EXIT
END probe_return

FUNCTION probe_logged, KIND_ENTRY_LOG_ARG
	SET_FLAGS
	NOTE_FLAGS
	SLED	probe_logged, KIND_EXIT
END probe_logged

FUNCTION probe_tail
	SET_FLAGS
	SLED	probe_tail, KIND_TAIL
	jmp	landing
END probe_tail

FUNCTION probe_indirect
	SET_FLAGS
	SLED	probe_indirect, KIND_TAIL
	jmp	*landing_address(%rip)
END probe_indirect

FUNCTION probe_conditional
	SET_FLAGS
	SLED	probe_conditional, KIND_TAIL
	jc	landing
	NOTE_FLAGS
	SLED	probe_conditional, KIND_EXIT
END probe_conditional

FUNCTION read_static_chain
	mov	%r10, %rax
	SLED	read_static_chain, KIND_EXIT
END read_static_chain

landing:
	NOTE_FLAGS
	ret

/* Move every register but the general ones from (\load) or to memory at rdi. */
.macro MOVE load, instruction, offset, register
	.if	\load
	\instruction \offset(%rdi), %\register
	.else
	\instruction %\register, \offset(%rdi)
	.endif
.endm

.macro VECTORS load
	cmpl	$WIDTH_YMM, vector_width(%rip)
	ja	2f
	je	1f
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	MOVE	\load, movdqu, (AT_VECTORS+64*\n), xmm\n
	.endr
	jmp	3f
1:	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	MOVE	\load, vmovdqu, (AT_VECTORS+64*\n), ymm\n
	.endr
	jmp	3f
2:	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	MOVE	\load, vmovdqu64, (AT_VECTORS+64*\n), zmm\n
	.endr
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7
	MOVE	\load, kmovw, (AT_MASKS+8*\n), k\n
	.endr
3:
.endm

/* void call_with(in, out, function, misalignment) */
	.globl	call_with
	.type	call_with, @function
call_with:
	.irp	register, rbx, rbp, r12, r13, r14, r15
	push	%\register
	.endr
	mov	%rsp, own_stack(%rip)
	mov	%rsi, out(%rip)
	mov	%rdx, callee(%rip)
	and	$-16, %rsp
	sub	%rcx, %rsp
	mov	%rsp, call_stack(%rip)
	stmxcsr	own_mxcsr(%rip)

	mov	AT_FLAGS(%rdi), %rax
	mov	%rax, flags_in(%rip)
	ldmxcsr	AT_MXCSR(%rdi)
	VECTORS	1
	.irp	n, 7, 6, 5, 4, 3, 2, 1, 0
	fldt	AT_X87 + 16 * \n(%rdi)
	.endr
	.set	at, AT_GENERAL
	.irp	register, rax, rbx, rcx, rdx, rsi, rbp, r8, r9, r10, r11, r12, r13, r14, r15, rdi
	mov	at(%rdi), %\register
	.set	at, at + 8
	.endr

	SET_FLAGS 1
	call	*callee(%rip)
	NOTE_FLAGS 1

	xchg	%rdi, out(%rip)
	.set	at, AT_GENERAL
	.irp	register, rax, rbx, rcx, rdx, rsi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
	mov	%\register, at(%rdi)
	.set	at, at + 8
	.endr
	mov	out(%rip), %rax
	mov	%rax, at(%rdi)
	sub	call_stack(%rip), %rsp
	mov	%rsp, at + 8(%rdi)
	mov	own_stack(%rip), %rsp
	mov	flags_out(%rip), %rax
	mov	%rax, AT_FLAGS(%rdi)
	stmxcsr	AT_MXCSR(%rdi)
	VECTORS	0
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7
	fstpt	AT_X87 + 16 * \n(%rdi)
	.endr

	ldmxcsr	own_mxcsr(%rip)
	.irp	register, r15, r14, r13, r12, rbp, rbx
	pop	%\register
	.endr
	ret
END call_with

	.data
	.balign	8
landing_address:
	.quad	landing
	.irp	name, own_stack, call_stack, own_mxcsr, out, callee, flags_in, flags_out
\name:	.quad	0
	.endr
