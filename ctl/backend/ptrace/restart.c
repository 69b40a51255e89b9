// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/ptrace.h>

#include "ctl/backend/ptrace/syscalls.h"
#include "ctl/util/units.h"

void restart_call(struct thread *thread, const struct system_call *call)
{
	if (!syscall_can_restart(call->number))
		return;
	thread->restarted = *call;
	thread->owes_eintr = registers_restart_call(&thread->registers, call);
	registers_set(thread->tid, &thread->registers);
}

static bool handler_is_due(const struct thread *thread)
{
	u64 pending = thread_signals(thread, "SigPnd") |
		      thread_signals(thread, "ShdPnd");

	return pending && (pending & thread_signals(thread, "SigCgt") &
			   ~thread_signals(thread, "SigBlk"));
}

void restart_finish(struct thread *thread)
{
	u64 mask;

	if (!thread->owes_eintr ||
	    registers_rewound_call(thread).number != thread->restarted.number)
		return;
	if (handler_is_due(thread)) {
		registers_skip_call(&thread->registers, -EINTR);
		registers_set(thread->tid, &thread->registers);
	} else if (!thread_get_signal_mask(thread, &mask)) {
		/* What only the call's own mask admits must wait for the call. */
		thread_set_signal_mask(thread, mask);
	}
}

bool restart_is_allowed(struct thread *thread)
{
	struct system_call call = registers_interrupted_call(thread);

	if (call.number != SYS_restart_syscall &&
	    !syscall_keeps_deadline(call.number))
		return true;
	call.number = SYS_restart_syscall;
	return seccomp_judge(thread, &call, registers_pc(&thread->registers)) ==
	       VERDICT_ALLOWED;
}

/* False if a signal handler, job control or death comes first. */
static bool run_to_restart(const struct thread *thread)
{
	struct stop stop = {};

	do {
		if (ptrace(PTRACE_SYSCALL, thread->tid, 0, stop.signal))
			return false;
		stop = thread_await_stop(thread);
	} while (stop.kind == STOP_INTERRUPT ||
		 (stop.kind == STOP_SIGNAL && stop_is_our_doing(thread, stop)));
	return stop.kind == STOP_SYSCALL;
}

bool restart_past_filters(struct thread *thread)
{
	if (thread->confinement != CONFINED_READABLY ||
	    restart_is_allowed(thread))
		return false;
	seccomp_suspend(thread);
	/* The stop at the call's exit keeps it from going on unfiltered. */
	if (!run_to_restart(thread) ||
	    ptrace(PTRACE_SYSCALL, thread->tid, 0, 0))
		return true;
	for (u64 start = now_ns(); thread_run_state(thread) == 'R' &&
				   now_ns() - start < NSEC_PER_SEC;)
		nap_since(start);
	return true;
}

/* Let the kernel restart the call, and stop the thread in what it chose. */
static int restart_and_stop(struct thread *thread)
{
	enum stop_kind kind;

	if (ptrace(PTRACE_SYSCALL, thread->tid, 0, 0))
		return -ESRCH;
	kind = thread_await_stop(thread).kind;
	if (kind == STOP_SYSCALL || kind == STOP_NONE) {
		ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
		ptrace(PTRACE_CONT, thread->tid, 0, 0);
	}
	return thread_await(thread);
}

int restart_reveal(struct thread *thread, struct system_call *call)
{
	*call = registers_rewound_call(thread);
	if (syscall_keeps_deadline(call->number)) {
		int err = restart_and_stop(thread);

		if (err)
			return err;
		*call = registers_rewound_call(thread);
	}
	/* A call that had not gone to sleep might as well not have begun. */
	if (thread->owes_eintr || (call->number != SYS_restart_syscall &&
				   call->number != thread->asleep_in.number))
		*call = NO_CALL;
	return 0;
}
