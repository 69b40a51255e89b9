/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * 100,000 functions with sleds, which a compiler would take minutes over. Each
 * adds one to its argument, and crowd[] lists them.
 */
#include "selftests/targets/sleds.inc"

.macro member number
	.noaltmacro
	.balign	2
	.type	member_\number, STT_FUNC
member_\number:
	SLED	member_\number, KIND_ENTRY
#if defined(__x86_64__)
	lea	1(%rdi), %rax
#elif defined(__aarch64__)
	add	x0, x0, #1
#else
	add	r0, r0, #1
#endif
	RETURN	member_\number
	.pushsection .rodata
	.long	member_\number - crowd
	.popsection
.endm

	.section .rodata
	.balign	4
	.globl	crowd
crowd:
	.text
	.set	count, 0
	.rept	100000
	.altmacro
	member	%count
	.set	count, count + 1
	.endr
