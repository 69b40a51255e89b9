/* SPDX-License-Identifier: GPL-2.0-only */
/* A 32-bit program that needs no libc: it says "ready" and waits. */
#define SYS_WRITE 4
#define SYS_PAUSE 29

	.globl	_start
_start:
	mov	$SYS_WRITE, %eax
	mov	$1, %ebx
	mov	$.Lready, %ecx
	mov	$.Lend - .Lready, %edx
	int	$0x80
1:	mov	$SYS_PAUSE, %eax
	int	$0x80
	jmp	1b

.Lready:
	.ascii	"ready\n"
.Lend:

	.section .note.GNU-stack, "", @progbits
