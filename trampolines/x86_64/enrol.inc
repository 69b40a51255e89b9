/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What write_record does first, for the sake of rings that processes share. See
 * struct xtrace_roster. A new thread has no seat and a new process is not armed,
 * so the first event of either comes this way.
 *
 *	settings = the control page, or the template if fork has wiped that
 *	if they are not armed, or the roster is closed: return
 *	if this thread is not known:
 *		if the process has no id: give it the thread's
 *		post both, and mark the thread as known
 *	if the process has no id: leave the event out
 *	if the settings are the template: copy them to the control page
 *
 * The copy fills only words that are zero, so a thread that sleeps through an
 * attach overwrites nothing. Its last word is the one that arms.
 */

/* Keeps r8; r9d is how many attempts are left. */
.macro ENROL
	lea	CONTROL(NR_RINGS), %r12
	mov	%r12, %rsi
	cmpq	$0, (%rsi)
	jne	1f
	add	$ARENA_TEMPLATE - XTRACE_ARENA_PAGE, %rsi
1:	cmpl	$0, CONTROL_NR_RINGS(%rsi)
	je	.Lenrol_return
	mov	CONTROL_ROSTER(%rsi), %rdi
	test	%rdi, %rdi
	jz	.Lenrolled
	mov	CONTROL_SEED(%rsi), %rax
	cmp	ROSTER_SEED(%rdi), %rax
	jne	.Lenrol_return

	mov	%fs:0, %ebx
	FIXUP	FIXUP_TID
	and	$(1 << RECORD_TID_BITS) - 1, %ebx
	/* A thread that has slept here may find the next attachment's settings. */
	mov	CONTROL_HOME(%rsi), %r10
	test	%r10, %r10
	jz	.Lenrol_return
	bt	%ebx, ROSTER_KNOWN(%rdi)
	jc	3f
	xor	%eax, %eax
	lock cmpxchg %ebx, (%r10)
	mov	(%r10), %ecx
	shl	$32, %rcx
	or	%rbx, %rcx
	mov	%ebx, %edx
2:	dec	%r9d
	js	.Lleave_out
	inc	%edx
	and	$INBOX_SLOTS - 1, %edx
	xor	%eax, %eax
	lock cmpxchg %rcx, ROSTER_INBOX(%rdi, %rdx, 8)
	jne	2b
	lock incq ROSTER_POSTED(%rdi)
	lock bts %ebx, ROSTER_KNOWN(%rdi)

3:	cmpl	$0, (%r10)
	jne	4f
.Lleave_out:
	mov	CONTROL_RINGS(%rsi), %rax
	lock incq RING_LEFT_OUT(%rax)
.Lenrol_return:
	ret

4:	cmp	%r12, %rsi
	je	.Lenrolled
	mov	$TEMPLATE_SIZE - 8, %ecx
5:	mov	(%rsi, %rcx), %rdx
	xor	%eax, %eax
	lock cmpxchg %rdx, (%r12, %rcx)
	sub	$8, %ecx
	jns	5b
.Lenrolled:
.endm
