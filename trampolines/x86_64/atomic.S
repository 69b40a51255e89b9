/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The atomic protocol, for threads without rseq. Every store of a record is a
 * compare-and-swap against the vacancy mark of that position, lap and
 * attachment. So a writer that is interrupted for any length of time, or for
 * good, blocks nobody and can spoil nothing: its next store just fails.
 *
 * Head is only a hint to writers, and whoever finds it stale moves it on. Its
 * compare-and-swap has no lock prefix: that is enough against preemption, and a
 * race between CPUs can only leave head behind.
 */
#include "macros.inc"

#define CODE_NAME xtrace_atomic_code

/* Linux keeps the CPU's number in the low bits of TSC_AUX. */
#define TSC_AUX_CPU 0xfff

/*
 * Read the CPU into ecx, its ring into rdi, the site table into \sites and the
 * seed into \seed, and turn the info word in \index into its index there; or go to
 * \fail. The seed is read first and last, so that all are of one attachment.
 */
.macro FIND_RING seed, sites, index, fail
	mov	CONTROL(SEED), \seed
	/* Becomes rdpid where there is that, which reads no counter. */
	rdtscp
	nop
	FIXUP	FIXUP_RDPID
	and	$TSC_AUX_CPU, %ecx
	cmp	CONTROL(NR_RINGS), %ecx
	jae	\fail
	mov	CONTROL(STRIDE), %rdi
	imul	%rcx, %rdi
	add	CONTROL(RINGS), %rdi
	SITE_INDEX \index
	mov	CONTROL(SITES), \sites
	cmp	CONTROL(SEED), \seed
	jne	\fail
.endm

/* The counter into edx:eax, where FIND_RING has not left it there. */
.macro READ_COUNTER
	xchg	%ax, %ax
	FIXUP	FIXUP_RDTSC, 2
.endm

/*
 * Once the record and its position are settled. A child that was forked earlier
 * must write nothing; one that is forked later writes the same as its parent.
 */
.macro UNLESS_FORKED seed, fail
	cmp	CONTROL(SEED), \seed
	jne	\fail
.endm

/* Swap rcx:rbx into the slot at \offset, which is vacant for position eax. */
.macro FILL_SLOT seed, offset
	shl	$32, %rax
	xor	\seed, %rax
	mov	%rax, %rdx
	lock cmpxchg16b RING_DATA(%rdi, \offset)
.endm

/*
 * After a failed swap: whether the slot holds that very content. A child that
 * was forked by a signal handler may finish our record before we do. Since the
 * reader may then free the slot, the child also leaves the stamp in RING_HANDED,
 * before it moves head.
 */
.macro CMP_SLOT
	cmp	%rax, %rbx
	jne	9f
	cmp	%rdx, %rcx
9:
.endm

/* Count a shed event, and fall through as TRY does. */
.macro TRY_SHED name
\name\()_shed:
	lock incq RING_SHED(%rdi)
\name\()_shed_committed:
.endm

.macro TRY_FAILED name
\name\()_forked:
	mov	%rcx, RING_HANDED(%rdi)
	jmp	\name\()_filled
\name\()_taken:
	CMP_SLOT
	je	\name\()_committed
	cmp	RING_HANDED(%rdi), %rcx
	je	\name\()_committed
\name\()_abort:
.endm

.macro TRY_POP
	pop	%r8
	pop	%rdi
	pop	%rsi
	pop	%rbx
	pop	%rcx
	pop	%rdx
.endm

/* As in rseq.S. A slot is vacant only if the ring has room for it. */
.macro TRY name, info, stack
	push	%rdx
	push	%rcx
	push	%rbx
	push	%rsi
	push	%rdi
	push	%r8
	/* A process that is not armed may have turned the counter off. */
	cmpl	$0, CONTROL(NR_RINGS)
	je	\name\()_abort
	mov	\info + 48(%rsp), %ebx
	FIND_RING %r8, %rsi, %ebx, \name\()_abort
	testb	$SITE_COUNTED | SITE_SHED, (%rsi, %rbx, 4)
	jz	1f
	/* The parity is even if both are set. */
	jpe	\name\()_shed_committed
	testb	$SITE_SHED, (%rsi, %rbx, 4)
	jnz	\name\()_shed

	UNLESS_SEATED \name\()_abort, %rsi, %rbx, %ebx
	/* The position stands in for the counter, to tell records apart. */
	mov	RING_HEAD(%rdi), %eax
	xor	%edx, %edx
	mov	$INFO_UNTIMED, %ebx
	jmp	2f

1:	UNLESS_SEATED \name\()_abort, %rsi, %rbx, %ebx
	READ_COUNTER
	xor	%ebx, %ebx

2:	STAMP
	mov	%rax, %rcx
	or	\info + 48(%rsp), %ebx
	js	\name\()_abort
	LOAD_STACK (\info+56), \stack
	shl	$32, %rax
	or	%rax, %rbx
	mov	RING_HEAD(%rdi), %eax
	cmp	RING_LIMIT(%rdi), %eax
	jns	\name\()_abort
	mov	CONTROL(MASK), %esi
	and	%eax, %esi
	UNLESS_FORKED %r8, \name\()_abort
	FILL_SLOT %r8, %rsi
	jne	\name\()_taken
	UNLESS_FORKED %r8, \name\()_forked
\name\()_filled:
	prefetchw RING_DATA + PREFETCH_DISTANCE(%rdi, %rsi)
	xor	%r8, %rax
	shr	$32, %rax
	lea	16(%rax), %edx
	cmpxchg	%edx, RING_HEAD(%rdi)
\name\()_committed:
.endm

/* write_record, for this protocol. esi is the record's position. */
.macro WRITE
	jmp	.Lwrite_atomic
.Lshed:
	lock incq RING_SHED(%rdi)
	ret
.Llost:
	rdtsc
	DATE_LOSS
	lock incq RING_LOST(%rdi)
	ret

.Lmove_head:
	mov	%esi, %eax
	cmpxchg	%ecx, RING_HEAD(%rdi)
.Lwrite_atomic:
	ATTEMPT
	mov	INFO(%rbp), %r12d
	FIND_RING %r10, %r13, %r12d, .Lwrite_atomic
	lea	(%r13, %r12, 4), %r12
	mov	%ecx, %edx
	mov	CONTROL(MASK), %r11d
	UNLESS_FORKED %r10, .Lwrite_atomic
	mov	RING_HEAD(%rdi), %esi
	mov	RING_TAIL(%rdi), %ecx
	cmp	%ecx, %esi
	js	.Lmove_head
	lea	16(%rcx, %r11), %ebx
	sub	%esi, %ebx
	sub	%r8d, %ebx
	mov	%edx, %ecx
	ADMIT	.Lshed, .Llost
	TAKE_SEAT %ecx, %r13
	/* Any writer may store any limit: it is only a hint. */
	lea	-16(%rsi, %r8), %ecx
	FIND_LIMIT %ecx
	mov	%ebx, RING_LIMIT(%rdi)

	rdtsc
	STAMP
	UNLESS_FORKED %r10, .Lwrite_atomic
	mov	%rax, 8 + RECORD_COUNTER(%rsp)
	xor	%r12d, %r12d
2:	lea	(%rsi, %r12), %eax
	mov	%eax, %r13d
	and	%r11d, %r13d
	mov	8(%rsp, %r12), %rbx
	mov	16(%rsp, %r12), %rcx
	FILL_SLOT %r10, %r13
	je	4f
	mov	RING_HANDED(%rdi), %r13
	cmp	8 + RECORD_COUNTER(%rsp), %r13
	je	.Lreturn
	CMP_SLOT
	jne	3f
	/* Values recur in later laps; only the stamp shows whose record it is. */
	mov	%esi, %r13d
	and	%r11d, %r13d
	mov	RING_DATA + RECORD_COUNTER(%rdi, %r13), %rdx
	cmp	8 + RECORD_COUNTER(%rsp), %rdx
	jne	.Lwrite_atomic
4:	add	$16, %r12d
	cmp	%r8d, %r12d
	jb	2b

	cmp	CONTROL(SEED), %r10
	je	5f
	mov	8 + RECORD_COUNTER(%rsp), %rax
	mov	%rax, RING_HANDED(%rdi)
5:	mov	%esi, %eax
	add	%r8d, %esi
	cmpxchg	%esi, RING_HEAD(%rdi)
	ret

	/* If another writer's record is in our first slot, step over it. */
3:	test	%r12d, %r12d
	jnz	.Lwrite_atomic
	cmp	$RECORD_NUMBER_MASK, %eax
	jbe	.Lwrite_atomic
	cmp	CONTROL(SEED), %r10
	jne	.Lwrite_atomic
	lea	16(%rsi), %ecx
	test	%eax, %eax
	jns	.Lmove_head
	add	$15, %eax
	and	$RECORD_NUMBER_MASK & ~15, %eax
	lea	(%rsi, %rax), %ecx
	jmp	.Lmove_head
.endm

#include "trampoline.inc"
