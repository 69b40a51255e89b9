/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * 100,000 functions with sleds, which a compiler would take minutes over. Each
 * adds one to its argument, and crowd[] lists them.
 */
#define NOP9 0x66, 0x0f, 0x1f, 0x84, 0, 0, 2, 0, 0

.macro sled function, kind, bytes:vararg
	.balign	2
1:	.byte	\bytes
	.pushsection xray_instr_map, "a"
	.quad	1b - .
	.quad	\function - .
	.byte	\kind, 0, 2
	.zero	13
	.popsection
.endm

.macro member number
	.noaltmacro
	.balign	2
	.type	member_\number, @function
member_\number:
	sled	member_\number, 0, 0xeb, 9, NOP9
	lea	1(%rdi), %rax
	sled	member_\number, 1, 0xc3, 0x2e, NOP9
	.pushsection .rodata
	.long	member_\number - crowd
	.popsection
.endm

	.section .rodata
	.globl	crowd
crowd:
	.text
	.set	count, 0
	.rept	100000
	.altmacro
	member	%count
	.set	count, count + 1
	.endr

	.section .note.GNU-stack, "", @progbits
