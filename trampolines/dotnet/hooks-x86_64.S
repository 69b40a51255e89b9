/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What compiled methods call. Argument and result registers may hold object
 * references that the collector cannot see, which is safe because no collection
 * starts while a thread is in here. Only r10, r11 and the flags change.
 */
#include "code.h"

#define SLED_CUSTOM_EVENT 4
#define SLED_TABLE_VERSION 2

.macro FUNCTION name
	.balign	32, 0xcc
	.globl	\name
	.hidden	\name
	.type	\name, @function
\name:
	.cfi_startproc
.endm

.macro END name
	.cfi_endproc
	.size	\name, . - \name
.endm

/* \method is a struct method; a sled would see its return address's place. */
.macro HOOK name, index, method, caller_stack
	FUNCTION \name
	mov	4 * \index(\method), %r10d
	test	%r10d, %r10d
	jz	1f
	lea	-8(\caller_stack), %r11
	jmp	*write_call(%rip)
1:	ret
	END	\name
.endm

	.text
	HOOK	enter_hook, 0, %r14, %r15
	HOOK	leave_hook, 1, %rdi, %rsi
	HOOK	tail_hook, 2, %rdi, %rsi

	FUNCTION send_event
	lea	-8(%rsi), %r11
	sub	$RED_ZONE, %rsp
	.cfi_adjust_cfa_offset RED_ZONE
	.irp	operand, %rcx, %rdx, $0, %rdi
	push	\operand
	.cfi_adjust_cfa_offset 8
	.endr
	call	*write_event(%rip)
	.cfi_def_cfa_offset 8
	ret
	END	send_event

/* An event sled that never runs. Traces show caught exceptions under its name. */
	FUNCTION dotnet_runtime
.Lgate:
	jmp	1f
	.byte	0x0f, 0x1f, 0x40, 0x08, 0x0f, 0x1f, 0x40, 0x08
	call	1f
	nop
	nop
1:	ret
	END	dotnet_runtime

	FUNCTION gate_is_open
	cmpb	$0xe9, .Lgate(%rip)
	sete	%al
	ret
	END	gate_is_open

	.section xray_instr_map, "aR", @progbits
	.quad	.Lgate - .
	.quad	.Lgate - .
	.byte	SLED_CUSTOM_EVENT, 1, SLED_TABLE_VERSION
	.zero	13

	.section .note.GNU-stack, "", @progbits
