/* SPDX-License-Identifier: GPL-2.0-only */
/* A 32-bit program without a library: it says "ready" and waits for input. */
#define NR_EXIT	 1
#define NR_READ	 3
#define NR_WRITE 4

	.globl	_start
_start:
#ifdef __arm__
	mov	r7, #NR_WRITE
	mov	r0, #1
	adr	r1, .Lready
	adr	r2, .Lend
	sub	r2, r2, r1
	svc	#0
	mov	r7, #NR_READ
	mov	r0, #0
	mov	r1, sp
	mov	r2, #1
	svc	#0
	mov	r7, #NR_EXIT
	mov	r0, #0
	svc	#0
#else
	mov	$NR_WRITE, %eax
	mov	$1, %ebx
	mov	$.Lready, %ecx
	mov	$.Lend - .Lready, %edx
	int	$0x80
	mov	$NR_READ, %eax
	xor	%ebx, %ebx
	mov	%esp, %ecx
	mov	$1, %edx
	int	$0x80
	mov	$NR_EXIT, %eax
	int	$0x80
#endif

.Lready:
	.ascii	"ready\n"
.Lend:

	.section .note.GNU-stack, "", %progbits
