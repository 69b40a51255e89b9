/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sleds and their table entries, for functions that are written by hand.
 * With NO_SLEDS, a function has unwind information, and room for detours.
 */

#define KIND_ENTRY 0
#define KIND_EXIT 1
#define KIND_TAIL 2
#define KIND_ENTRY_LOG_ARG 3

#ifdef NO_SLEDS
.macro SLED function, kind
#ifdef __x86_64__
	.nops	5
	.if	\kind == KIND_EXIT
	ret
	.endif
#else
	nop
#endif
.endm
#else
.macro SLED function, kind
#if defined(__x86_64__)
	.balign	2
.Lsled\@:
	.if	\kind == KIND_EXIT
	.byte	0xc3, 0x2e
	.else
	.byte	0xeb, 0x09
	.endif
	.byte	0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x02, 0x00, 0x00
#elif defined(__aarch64__)
.Lsled\@:
	b	. + 32
	nop; nop; nop; nop; nop; nop; nop
#else
.Lsled\@:
	b	. + 28
	nop; nop; nop; nop; nop; nop
#endif
	.pushsection xray_instr_map, "a"
	.dc.a	.Lsled\@ - .
	.dc.a	\function - .
	.byte	\kind, 1, 2
	.skip	2 * __SIZEOF_POINTER__ - 3
	.popsection
.endm
#endif

/* Only x86-64's exit sled has its return in it. */
.macro RETURN function
	SLED	\function, KIND_EXIT
#if defined(__aarch64__)
	ret
#elif defined(__arm__)
	bx	lr
#endif
.endm

.macro FUNCTION name, kind=KIND_ENTRY
	.globl	\name
	.type	\name, %function
	.balign	16
\name:
#ifdef NO_SLEDS
	.cfi_startproc
	.set	.Lunwinds_\name, 1
#endif
#ifdef __aarch64__
	bti	c
#endif
	SLED	\name, \kind
.endm

.macro END name
	.ifdef	.Lunwinds_\name
	.cfi_endproc
	.endif
	.size	\name, . - \name
.endm

	.section .note.GNU-stack, "", %progbits
