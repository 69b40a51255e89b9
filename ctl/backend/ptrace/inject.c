// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/rseq.h>
#include <sys/ptrace.h>

#include "ctl/backend/ptrace/inject.h"
#include "ctl/backend/ptrace/syscalls.h"
#include "ctl/util/log.h"

#define FILTER_FORBIDS "its seccomp filter forbids the calls that this takes"
#define TRAPS_CALLS    "it traps its own system calls"

/* The kernel's struct ptrace_rseq_configuration. */
struct rseq_registration {
	u64 area;
	u32 size;
	u32 signature;
	u64 reserved;
};

static int refuse(const struct process *process, int err, const char *why)
{
	if (err == -ESRCH)
		return err;
	return fail(
		err,
		"cannot run code in process %d (%s): %s; use the kernel module (--backend kmod)",
		process->pid, process->comm, why);
}

/*
 * The kernel aborts an rseq section when the thread resumes in it. This thread
 * will resume elsewhere first, so that falls to us.
 */
static int abort_rseq_section(struct thread *thread)
{
	u64 pc = registers_pc(&thread->registers), address;
	struct rseq_registration registration;
	struct rseq_cs section;

	if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread->tid,
		   sizeof(registration), &registration) < 0)
		return -errno;
	if (!registration.area ||
	    process_read(thread->process,
			 registration.area + offsetof(struct rseq, rseq_cs),
			 &address, sizeof(address)) ||
	    !address ||
	    process_read(thread->process, address, &section, sizeof(section)) ||
	    pc - section.start_ip >= section.post_commit_offset)
		return 0;

	registers_set_pc(&thread->registers, section.abort_ip);
	return registers_set(thread->tid, &thread->registers);
}

static int enter_stub(const struct injector *injector,
		      const struct system_call *call)
{
	struct registers registers = injector->thread->registers;

	registers_enter_stub(&registers, injector->stub,
			     injector->frame.address, call);
	return registers_set(injector->thread->tid, &registers);
}

static int make_frame(struct injector *injector, const struct thread *thread)
{
	u64 top = registers_stack_top(&thread->registers);

	injector->scratch = round_down(top - SCRATCH_SIZE, SCRATCH_SIZE);
	return thread_get_signal_mask(thread, &injector->signal_mask) ?:
		       registers_make_frame(thread->tid, &thread->registers,
					    injector->signal_mask,
					    STUB_INJECTION, injector->scratch,
					    &injector->frame);
}

static size_t stack_used(const struct injector *injector)
{
	return injector->scratch + SCRATCH_SIZE - injector->frame.address;
}

/* What lies below a small stack, such as a fiber's, is put back afterwards. */
static int write_frame(struct injector *injector, const struct process *process,
		       const struct maps *maps)
{
	const struct frame *frame = &injector->frame;

	if (!stack_has_room(maps, frame->address, stack_used(injector)))
		return -EFAULT;
	return process_read(process, frame->address, injector->covered_stack, stack_used(injector)) ?:
		       process_write(process, frame->address, frame->bytes,
				     frame->size);
}

static int write_stub(struct injector *injector, const struct process *process)
{
	const struct frame *frame = &injector->frame;

	return process_read(process, injector->stub, injector->covered_code, frame->code_size) ?:
		       process_write(process, injector->stub, frame->code,
				     frame->code_size);
}

static bool is_deadly(struct thread *thread, u64 stub,
		      const struct system_call *call)
{
	return seccomp_judge(thread, call, stub + syscall_size) ==
	       VERDICT_DEADLY;
}

/* So that a refusal comes before the first call, and leaves nothing behind. */
static bool survives_our_calls(struct thread *thread, u64 stub)
{
	for (const struct system_call *call = remote_calls; call->number >= 0;
	     call++)
		if (is_deadly(thread, stub, call))
			return false;
	return restart_is_allowed(thread);
}

/* If a call is trapped while SIGSYS is blocked, the kernel resets its handler. */
static u64 all_signals_but_traps(const struct injector *injector)
{
	return injector->signal_mask | ~(UINT64_C(1) << (SIGSYS - 1));
}

int injector_borrow(struct injector *injector, struct thread *thread,
		    const struct maps *maps)
{
	const struct process *process = thread->process;
	int err;

	*injector = (struct injector){ .stub = vdso_room(process, maps,
							 STUB_INJECTION) };
	if (!injector->stub)
		return refuse(process,
			      process_memory_is_gone(process) ? -ESRCH :
								-EOPNOTSUPP,
			      "it has no vDSO");
	if (thread_dispatches_calls(thread))
		return refuse(process, -EPERM, TRAPS_CALLS);
	if (!survives_our_calls(thread, injector->stub))
		return refuse(process, thread_is_dead(thread) ? -ESRCH : -EPERM,
			      FILTER_FORBIDS);
	seccomp_suspend(thread);
	err = restart_reveal(thread, &injector->own_call);
	if (err)
		return refuse(process, err, "it is frozen");
	err = abort_rseq_section(thread);
	if (err)
		return refuse(process, err, "that takes Linux 5.13 with rseq");
	err = make_frame(injector, thread);
	if (err)
		return refuse(
			process, err,
			"it uses a guarded control stack, streaming mode or vectors of over 512 bits");
	if (!way_back_is_open(thread, &injector->frame, injector->stub))
		return refuse(process, -EPERM, FILTER_FORBIDS);
	err = write_frame(injector, process, maps);
	if (err)
		return refuse(process, err, "its stack is full");
	err = write_stub(injector, process);
	if (err)
		return refuse(
			process, err,
			"this kernel forbids writing code through /proc (proc_mem.force_override)");

	/* In this order: the stub unblocks the signals again. */
	injector->thread = thread;
	err = enter_stub(injector, NULL) ?:
					   thread_set_signal_mask(thread,
								  all_signals_but_traps(injector));
	if (err)
		injector_return(injector);
	return err ? refuse(process, err, strerror(-err)) : 0;
}

static int run_to_entry(const struct thread *thread)
{
	struct stop stop = {};

	while (stop.kind != STOP_SYSCALL) {
		if (ptrace(PTRACE_SYSCALL, thread->tid, 0, stop.signal))
			return -ESRCH;
		stop = thread_await_stop(thread);
		if (stop.kind == STOP_GONE)
			return -ESRCH;
		if (stop.kind == STOP_NONE) {
			ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
			thread_await_stop(thread);
			return -ETIMEDOUT;
		}
		/* All others are blocked, so this is a fault of our making. */
		if (stop.kind == STOP_SIGNAL && stop.signal != SIGSTOP)
			return -EFAULT;
	}
	return 0;
}

/* End in the kind of stop from which the kernel restarts the thread's call. */
static int run_past_exit(const struct thread *thread)
{
	if (ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0) ||
	    ptrace(PTRACE_CONT, thread->tid, 0, 0))
		return -ESRCH;

	switch (thread_await_stop(thread).kind) {
	case STOP_INTERRUPT:
	case STOP_GROUP:
		return 0;
	case STOP_GONE:
		return -ESRCH;
	case STOP_NONE:
		return -ETIMEDOUT;
	default:
		return -EFAULT;
	}
}

/*
 * Where only the kernel knew what a signal would do to the thread's call, the
 * thread makes it again and is interrupted in it again. It gets as far as the
 * kernel in a stub, which keeps signals from being handled before the call.
 */
static int reenter_call(struct injector *injector, struct thread *thread,
			const struct system_call *call)
{
	struct registers inside = thread->registers, registers = inside;
	int err;

	registers_skip_call(&registers, 0);
	registers_skip_call(&inside, (s64)call->args[0]);
	err = continuation_enter(thread, &registers, injector->signal_mask,
				 injector->frame.address, call);
	if (err)
		return err;
	err = run_to_entry(thread);
	if (err)
		return err;
	err = thread_set_signal_mask(thread, injector->signal_mask);
	if (err)
		return err;
	err = registers_set(thread->tid, &inside);
	if (!err)
		run_past_exit(thread);
	return err;
}

static void uncover(const struct injector *injector,
		    const struct process *process)
{
	process_write(process, injector->frame.address, injector->covered_stack,
		      stack_used(injector));
	process_write(process, injector->stub, injector->covered_code,
		      injector->frame.code_size);
}

void injector_return(struct injector *injector)
{
	struct thread *thread = injector->thread;

	if (!thread)
		return;
	injector->thread = NULL;
	if (injector->own_call.number >= 0 && !injector->broken &&
	    !reenter_call(injector, thread, &injector->own_call)) {
		uncover(injector, thread->process);
		thread_await(thread);
		return;
	}
	/* A thread that is not in a stop will need the stub. */
	if (!registers_restore_vectors(thread->tid, &injector->frame) &&
	    !thread_set_signal_mask(thread, injector->signal_mask) &&
	    !registers_set(thread->tid, &thread->registers))
		uncover(injector, thread->process);
}

static int run_call(struct injector *injector, const struct system_call *call,
		    struct registers *after)
{
	struct thread *thread = injector->thread;
	int err = enter_stub(injector, call);

	if (err)
		return err;
	err = run_to_entry(thread);
	if (err)
		return err;
	return run_past_exit(thread) ?: registers_get(thread->tid, after);
}

s64 injector_call(struct injector *injector, const struct system_call *call)
{
	struct thread *thread = injector->thread;
	struct registers after;
	int err;

	if (injector->broken)
		return injector->broken;
	if (is_deadly(thread, injector->stub, call))
		return -ENOSYS;
	err = run_call(injector, call, &after);
	if (!err)
		return registers_result(&after);

	injector->broken = err;
	return refuse(thread->process, err,
		      err == -ETIMEDOUT ? "it is frozen" : TRAPS_CALLS);
}

int injector_fail(const struct injector *injector, s64 err, const char *what)
{
	const struct process *process = injector->thread->process;

	if (injector->broken)
		return injector->broken;
	if (err == -ESRCH || process_memory_is_gone(process))
		return -ESRCH;
	/* To our callers, EAGAIN means a process that is still starting. */
	return fail(
		err == -EAGAIN ? -EDQUOT : (int)err,
		"cannot %s in process %d (%s): %s", what, process->pid,
		process->comm,
		err == -EMFILE ?
			"it has no free file descriptor; raise its limit with prlimit --nofile" :
		err == -EAGAIN ?
			"it locks its memory and is at its limit; raise that with prlimit --memlock" :
		err == -ENOSYS ?
			"its seccomp filter forbids that; use the kernel module (--backend kmod)" :
		err == -ENOMEM ?
			"it is out of memory or address space; try a smaller --buffer-size" :
			strerror((int)-err));
}
