/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* See gate.h. It keeps every register but the flags. */
#include "arch.h"
#include "trampolines/gate/gate.h"
#include "trampolines/layout.h"

#define CONTROL(field) (.Lcode - XTRACE_ARENA_PAGE + CONTROL_##field)(%rip)
#define TEMPLATE(field) (.Lcode - 2 * XTRACE_ARENA_PAGE + ARENA_TEMPLATE + CONTROL_##field)(%rip)
#define GATE(field) (.Lcode - XTRACE_ARENA_PAGE + GATE_OFFSET + GATE_##field)(%rip)

.macro READ_COUNTER
	rdtsc
	shl	$32, %rdx
	or	%rdx, %rax
.endm

	.section .rodata
	.balign	8
	.globl	xtrace_gate_code
xtrace_gate_code:
	.long	.Lend - .Lcode
	.long	.Levent - .Lcode
	jmp	*%rax
	.balign	8

.Lcode:
	.skip	GATE_CODE_ENTRY
	push	%rax
	push	%rdx
	mov	CONTROL(NR_RINGS), %eax
	or	TEMPLATE(NR_RINGS), %eax
	jz	.Lreturn
	mov	.Lcode + GATE_CODE_STATE(%rip), %rax
	mov	(%rax), %eax
	mov	GATE(STATE), %edx
	mov	%eax, GATE(STATE)
	cmp	$LOADER_ADDS, %eax
	je	.Lreturn
	cmp	$LOADER_ADDS, %edx
	je	.Lload

	/* If both are consistent, either may have happened in another namespace. */
	or	%eax, %edx
	mov	GATE(LOADS), %eax
	mov	%eax, GATE(UNLOADED_AFTER)
	jnz	.Lreturn

.Lload:
	READ_COUNTER
	mov	%rax, GATE(SINCE)
	incl	GATE(LOADS)
	mov	GATE(LOADS), %eax
.Levent:
	.nops	GATE_EVENT_ROOM, 1

1:	pause
	cmpl	$0, CONTROL(NR_RINGS)
	je	2f
	mov	GATE(LOADS), %eax
	cmp	GATE(RELEASED), %eax
	je	2f
	READ_COUNTER
	sub	GATE(SINCE), %rax
	cmp	GATE(PATIENCE), %rax
	jb	1b
	movq	$0, GATE(PATIENCE)
2:	mov	GATE(LOADS), %eax
	mov	%eax, GATE(PASSED)
.Lreturn:
	pop	%rdx
	pop	%rax
	ret
.Lend:

	.section .note.GNU-stack, "", @progbits
