/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The code at the start of every arena. It is data here, and runs only as a
 * copy in a target. rseq.S and atomic.S each assemble it, with their own TRY and
 * WRITE. One page cannot hold it all, so they do that for sleds, and again with
 * FOR_DETOURS. A sled's stub pushes a record's info word and comes to one of:
 *
 *	enter	 called; keeps every register but the flags
 *	exit	 jumped to; the same, and returns for the function
 *	tail	 called; keeps the flags too
 *	tail_to	 as tail; the jump's target is pushed before the info word
 *	event	 as tail; the red zone, length, payload and type come before it
 *
 * A detour's stub skips the red zone, and calls one of these, which are as tail:
 *
 *	detour		 the function's depth of stack comes before the info word
 *	detour_tail_to	 the jump's target does
 *
 * Each pops what the stub pushed. None makes a system call, waits, or touches a
 * vector or x87 register, and any stack alignment will do.
 *
 * The .NET profiler's hooks have no stubs, and give the stack pointer in r11:
 *
 *	method		 called with the info word in r10d; otherwise as enter
 *	method_event	 as event
 */

#include "enrol.inc"

/* The frame that SAVE makes, from rbp. */
#define SAVED_RAX -8
#define SAVED_END -104
#define ABOVE_INFO 24

.macro SAVE
	push	%rbp
	mov	%rsp, %rbp
	push	%rax
	PUSH_FLAGS
	.irp	reg, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11, r12, r13
	push	%\reg
	.endr
.endm

.macro RESTORE_AND_RETURN pop
	lea	SAVED_END(%rbp), %rsp
	.irp	reg, r13, r12, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rbx
	pop	%\reg
	.endr
	POP_FLAGS
	pop	%rax
	pop	%rbp
	ret	$\pop
.endm

.macro FAST_POP flags
	TRY_POP
	.if	\flags
	POP_FLAGS
	.endif
	pop	%rax
.endm

.macro LEAVE_CALLED
	ret	$8
.endm

.macro LEAVE_JUMPED
	add	$8, %rsp
	ret
.endm

.macro LEAVE_METHOD
	pop	%r10
	ret
.endm

.macro LEAVE_DETOUR
	ret	$16 + RED_ZONE
.endm

/*
 * The common cases, which end with the macro \leave. Anything else falls out of
 * the end, with every register as it was. \above bytes lie between the top of the
 * stack and the info word.
 */
.macro FAST_PATH name, above, flags, leave, stack
	push	%rax
	.if	\flags
	PUSH_FLAGS
	.endif
	TRY	\name, (8+\above+8*\flags), \stack
	FAST_POP \flags
	\leave

	TRY_SHED \name
	FAST_POP \flags
	\leave

	TRY_FAILED \name
	/* With neither rings nor a template, there is nothing to do. */
	mov	CONTROL(NR_RINGS), %eax
	or	.Lcode + ARENA_TEMPLATE + CONTROL_NR_RINGS(%rip), %eax
	jz	\name\()_shed_committed
	FAST_POP \flags
.endm

/* A struct xtrace_code. */
	.section .rodata
	.subsection 1
#ifdef FOR_DETOURS
	.fill	7, 2, 0
#else
	.short	.Lenter - .Lcode
	.short	.Lexit - .Lcode
	.short	.Ltail - .Lcode
	.short	.Ltail_to - .Lcode
	.short	.Levent - .Lcode
	.short	.Lmethod - .Lcode
	.short	.Lmethod_event - .Lcode
#endif

	.subsection 0
	.balign	64
	.globl	CODE_NAME
CODE_NAME:
.Lcode:
	.skip	ARENA_HEADER_SIZE

#ifdef FOR_DETOURS
	.org	.Lcode + DETOUR_CALL
	FAST_PATH .Ldetour, 8, 1, LEAVE_DETOUR, detour
	jmp	.Ldetour_record
#else
.Lenter:
	FAST_PATH .Lenter, 8, 0, LEAVE_CALLED
	jmp	.Lany_record

	.balign	64, 0xcc
.Lexit:
	FAST_PATH .Lexit, 0, 0, LEAVE_JUMPED
	call	.Lany_record
	ret

	.balign	64, 0xcc
.Ltail:
	FAST_PATH .Ltail, 8, 1, LEAVE_CALLED
	jmp	.Lany_record

	.balign	64, 0xcc
.Lmethod:
	push	%r10
	FAST_PATH .Lmethod, 0, 0, LEAVE_METHOD, %r11
	call	.Lmethod_record
	ret
#endif

/* Build on the stack whatever record the info word asks for, and write it. */
	.balign	16, 0xcc
#ifdef FOR_DETOURS
.Ldetour_record:
	push	8(%rsp)
	call	7f
	ret	$16 + RED_ZONE
7:	SAVE
	lea	ABOVE_INFO + 24 + RED_ZONE(%rbp), %r11
	add	ABOVE_INFO + 16(%rbp), %r11
#else
.Lmethod_record:
	SAVE
	jmp	6f
.Lany_record:
	SAVE
	lea	ABOVE_INFO(%rbp), %r11
#endif
6:	movzbl	INFO + 3(%rbp), %eax
	test	%al, %al
	js	1f
	sub	$16, %rsp
	mov	INFO(%rbp), %eax
	mov	%eax, RECORD_INFO(%rsp)
	FOLD_STACK %r11
	mov	%r11d, RECORD_STACK(%rsp)
	mov	$16, %r8d
	call	.Lwrite_record
	jmp	5f

1:	and	$~TYPE_PROBED, %eax
	cmp	$TYPE_ENTER_FIRST_ARG, %eax
	je	3f
	cmp	$TYPE_ENTER_VALUES, %eax
	je	2f
	sub	$16, %rsp
	movq	%xmm0, (%rsp)
	movq	%xmm1, 8(%rsp)
	push	%rdx
	push	SAVED_RAX(%rbp)
	jmp	4f

2:	sub	$64, %rsp
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7
	movq	%xmm\n, 8 * \n(%rsp)
	.endr
	.irp	reg, r9, r8, rcx, rdx, rsi
	push	%\reg
	.endr
3:	push	%rdi
4:	mov	%r11, %rdx
	xor	%edi, %edi
	testb	$TYPE_PROBED, INFO + 3(%rbp)
	jz	8f
	inc	%edi
	lock xadd %edi, CONTROL(TICKETS)
	mov	INFO(%rbp), %esi
	mov	%rsp, %rcx
	call	.Lprobe_point
8:	call	.Lwrite_with_ticket
5:	RESTORE_AND_RETURN 8

#ifndef FOR_DETOURS
.Ltail_to:
	SAVE
	push	ABOVE_INFO(%rbp)
	lea	ABOVE_INFO + 8(%rbp), %rdx
	call	.Lwrite_values
	RESTORE_AND_RETURN 16
#else
.Ldetour_tail_to:
	SAVE
	push	ABOVE_INFO(%rbp)
	lea	ABOVE_INFO + 8 + RED_ZONE(%rbp), %rdx
	call	.Lwrite_values
	RESTORE_AND_RETURN (16+RED_ZONE)
#endif

/* Only the length's low half counts: older compilers pass no more. */
.Lmethod_event:
	SAVE
	jmp	3f
.Levent:
	SAVE
	lea	ABOVE_INFO + 24 + RED_ZONE(%rbp), %r11
3:	mov	ABOVE_INFO + 8(%rbp), %rsi
	mov	ABOVE_INFO + 16(%rbp), %edi
	test	%rsi, %rsi
	cmovz	%esi, %edi
	mov	$RECORD_MAX_PAYLOAD, %ecx
	cmp	%ecx, %edi
	cmovb	%edi, %ecx

	/* Read no byte beyond the payload: the next may be unmapped. */
	lea	7(%rcx), %eax
	and	$~7, %eax
	sub	%rax, %rsp
	lea	8(%rcx), %r8d
	jmp	2f
1:	movzbl	(%rsi, %rcx), %eax
	mov	%al, (%rsp, %rcx)
2:	dec	%ecx
	jns	1b

	push	ABOVE_INFO(%rbp)
	mov	%r11, %rdx
	call	.Lwrite_payload
	RESTORE_AND_RETURN (32+RED_ZONE)

/*
 * Write a long record of what was pushed since SAVE, with the stack pointer rdx.
 * The last two take the length field in edi, and write_payload the size in r8d.
 */
.Lwrite_values:
	xor	%edi, %edi
.Lwrite_with_ticket:
	lea	SAVED_END - 8(%rbp), %r8
	sub	%rsp, %r8
.Lwrite_payload:
	/* The record's head takes the place of our return address. */
	pop	%rsi
	sub	$RECORD_VALUES, %rsp
	add	$RECORD_VALUES, %r8d
	mov	INFO(%rbp), %eax
	mov	%eax, %ecx
	and	$RECORD_NUMBER_MASK, %ecx
	xor	%ecx, %eax
	or	%r8d, %eax
	mov	%eax, RECORD_INFO(%rsp)
	FOLD_STACK %rdx
	mov	%edx, RECORD_STACK(%rsp)
	mov	%ecx, RECORD_NUMBER(%rsp)
	mov	%edi, RECORD_LENGTH(%rsp)
	add	$15, %r8d
	and	$~15, %r8d
	push	%rsi

/*
 * Stamp the r8d bytes above the return address and append them to this CPU's
 * ring, or count them as shed or lost. Clobbers all that SAVE saves.
 */
.Lwrite_record:
	mov	$WRITE_ATTEMPTS, %r9d
	ENROL
	WRITE

/* The rings may vanish under a thread that is in no section; this page stays. */
.Lstray:
	lock incq CONTROL(STRAYS)
.Lreturn:
	ret

.Lstack_factor:
	.long	1, STACK_FACTOR

	.org	.Lcode + ARENA_TEMPLATE, 0xcc
	.skip	TEMPLATE_SIZE
.Lprobe_point:
	nop
	ret
#ifdef FOR_DETOURS
	.org	.Lcode + DETOUR_TAIL_TO, 0xcc
	jmp	.Ldetour_tail_to
#endif
	.org	.Lcode + XTRACE_CODE_SIZE, 0xcc

	.subsection 1
	.short	FIXUP_END, 0

	.section .note.GNU-stack, "", @progbits
