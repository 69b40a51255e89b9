/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Functions that samples.mk spreads over three times a branch's range. Each
 * adds to its argument, and islands[] lists them.
 */
#include "selftests/targets/sleds.inc"

.macro ADD amount
#if defined(__x86_64__)
	add	$\amount, %rdi
	mov	%rdi, %rax
#elif defined(__aarch64__)
	add	x0, x0, #\amount
#else
	add	r0, r0, #\amount
#endif
.endm

.macro ISLAND name, amount
	.section .\name, "ax", %progbits
FUNCTION \name
	ADD	\amount
	RETURN	\name
END \name
.endm

ISLAND near, 1
ISLAND middle, 2
ISLAND high, 4

/* Its tail call is too long for a branch, so ARM's linkers add a veneer. */
	.text
FUNCTION leap
	ADD	8
#ifdef __x86_64__
	SLED	leap, KIND_TAIL
	jmp	*islands + 2 * 8(%rip)
#else
	SLED	leap, KIND_EXIT
	b	high
#endif
END leap

	.data
	.balign	8
	.globl	islands
	.hidden	islands
islands:
	.dc.a	near, middle, high, leap
