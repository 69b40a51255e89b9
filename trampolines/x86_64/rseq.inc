/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The rseq protocol. The kernel restarts a critical section on preemption,
 * migration and signals, so a thread has its CPU's ring to itself until one
 * final store commits. A section loads the rings' address itself: once all
 * sections have been aborted, a disarmed process no longer touches the rings.
 *
 * x86 keeps stores in order, and loads before later stores. That is barrier A
 * and barrier B of uapi/xtrace_ring.h.
 */

/* Open the section that ends at \name\()_committed; leaves the CPU in \cpu. */
.macro RSEQ_BEGIN name, cpu
	lea	\name\()_descriptor(%rip), %rax
	mov	%rax, %fs:RSEQ_CS
	FIXUP	FIXUP_RSEQ
\name\()_start:
	mov	%fs:RSEQ_CPU_ID, \cpu
	FIXUP	FIXUP_RSEQ
.endm

/* The section's struct rseq_cs. An abort continues after this. */
.macro RSEQ_ABORT name
	.balign	32, 0xcc
\name\()_descriptor:
	.long	0, 0
	.quad	\name\()_start - .Lcode
	FIXUP	FIXUP_ARENA, 8
	.quad	\name\()_committed - \name\()_start
	.quad	\name\()_abort - .Lcode
	FIXUP	FIXUP_ARENA, 8
	.long	XTRACE_RSEQ_SIGNATURE
\name\()_abort:
.endm

.macro RSEQ_POP
	pop	%rcx
	pop	%rdx
.endm

/*
 * One try at a one-slot record, whose info word is \info bytes up the stack.
 * Falls through when done; else goes to \name\()_abort. Clobbers rax and flags,
 * and leaves the rest for RSEQ_POP.
 */
.macro RSEQ_TRY name, info, stack
	push	%rdx
	push	%rcx
	RSEQ_BEGIN \name, %ecx
	cmp	CONTROL(NR_RINGS), %ecx
	jae	\name\()_abort
	imul	CONTROL(STRIDE), %rcx
	add	CONTROL(RINGS), %rcx
	rdtsc
	STAMP
	mov	RING_HEAD(%rcx), %edx
	cmp	RING_LIMIT(%rcx), %edx
	jns	\name\()_abort
	and	CONTROL(MASK), %edx
	add	%rcx, %rdx
	mov	%rax, RING_DATA + RECORD_COUNTER(%rdx)
	mov	\info + 16(%rsp), %eax
	test	%eax, %eax
	js	\name\()_abort
	mov	%eax, RING_DATA + RECORD_INFO(%rdx)
	LOAD_STACK (\info+24), \stack
	mov	%eax, RING_DATA + RECORD_STACK(%rdx)
	prefetchw RING_DATA + PREFETCH_DISTANCE(%rdx)
	addl	$16, RING_HEAD(%rcx)
\name\()_committed:
.endm

/* write_record, for this protocol. */
.macro RSEQ_WRITE
	RSEQ_ABORT .Lwrite_rseq
.Lwrite_rseq:
	ATTEMPT
	RSEQ_BEGIN .Lwrite_rseq, %edi
	cmp	CONTROL(NR_RINGS), %edi
	jae	.Lwrite_rseq
	imul	CONTROL(STRIDE), %rdi
	add	CONTROL(RINGS), %rdi
	rdtsc

	/* The limit is the last slot that the reader has freed. */
	mov	RING_TAIL(%rdi), %r10d
	add	CONTROL(MASK), %r10d
	mov	RING_HEAD(%rdi), %esi
	lea	-16(%rsi, %r8), %ecx
	cmp	%ecx, %r10d
	jns	1f

	DATE_LOSS
	inc	%rax
	add	$RING_LOST, %rdi
	jmp	3f

1:	STAMP
	mov	%rax, 8 + RECORD_COUNTER(%rsp)
	xor	%ecx, %ecx
2:	mov	%esi, %edx
	and	CONTROL(MASK), %edx
	mov	8(%rsp, %rcx), %rax
	mov	%rax, RING_DATA(%rdi, %rdx)
	mov	16(%rsp, %rcx), %rax
	mov	%rax, RING_DATA + 8(%rdi, %rdx)
	add	$16, %esi
	add	$16, %ecx
	cmp	%r8d, %ecx
	jb	2b

	/* The one commit stores either the loss count, or head and limit. */
	shl	$32, %r10
	lea	(%r10, %rsi), %rax
	add	$RING_HEAD, %rdi
3:	mov	%rax, (%rdi)
.Lwrite_rseq_committed:
	ret
.endm
