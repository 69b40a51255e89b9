/* SPDX-License-Identifier: GPL-2.0-only */
/* An x86-64 library that is fit to patch, but for what one of the macros adds. */
#include "cases.inc"

FUNCTION bystander
	mov	$5, %rax
	ret
END

FUNCTION culprit
#if defined(WITH_reads)
	lea	bystander(%rip), %rdx
	xor	%eax, %eax
1:	add	(%rdx), %al
	inc	%rdx
	dec	%edi
	jnz	1b
#elif defined(WITH_copies)
	lea	bystander(%rip), %rsi
	jmp	memcpy@PLT
#elif defined(WITH_etext)
	lea	_etext(%rip), %rax
	.hidden	_etext
#elif defined(WITH_bounds)
	lea	__start_checked(%rip), %rdi
	lea	__stop_checked(%rip), %rsi
	.hidden	__start_checked, __stop_checked
#elif defined(WITH_textrel)
	movabs	$bystander, %rax
#endif
#ifndef WITH_copies
	ret
#endif
END

#if defined(WITH_go)
	.section .go.buildinfo, "a"
	.byte	0xff
#elif defined(WITH_fips)
	.globl	BORINGSSL_bcm_text_start
BORINGSSL_bcm_text_start:
#elif defined(WITH_message)
	.section .rodata
	.asciz	"FIPS integrity test"
#elif defined(WITH_writable)
	.section generated, "awx"
	ret
#elif defined(WITH_bounds) || defined(WITH_v8)
	.section checked, "ax"
v8_Default_embedded_blob_code_:
FUNCTION victim
	mov	$5, %rax
	ret
END
#ifdef WITH_v8
	.section .rodata
v8_Default_embedded_blob_code_size_:
	.long	8
#endif
	/* Else the section's end would be that of all the code. */
	.section unchecked, "ax"
	ret
#endif
