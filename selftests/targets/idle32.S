/* SPDX-License-Identifier: GPL-2.0-only */
/* A 32-bit program that needs no library: it waits for the end of its input. */
#define NR_EXIT 1
#define NR_READ 3

	.globl	_start
_start:
	mov	$NR_READ, %eax
	xor	%ebx, %ebx
	mov	%esp, %ecx
	mov	$1, %edx
	int	$0x80
	mov	$NR_EXIT, %eax
	int	$0x80

	.section .note.GNU-stack, "", @progbits
