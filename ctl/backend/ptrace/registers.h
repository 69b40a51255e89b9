/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that the ptrace backend and the launcher know of an instruction set. */
#ifndef XTRACE_BACKEND_PTRACE_REGISTERS_H
#define XTRACE_BACKEND_PTRACE_REGISTERS_H

#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/user.h>

#include "ctl/util/base.h"

#define SYSCALL_ARGS 6

struct thread;

struct registers {
#ifdef __arm__
	struct user_regs user;
#else
	struct user_regs_struct user;
#endif
	u64 thread_pointer;
};

struct system_call {
	long number;
	u64 args[SYSCALL_ARGS];
};

#define NO_CALL		((struct system_call){ .number = -1 })
#define CALL(name, ...) ((struct system_call){ SYS_##name, { __VA_ARGS__ } })

/* They differ only in the unit of the offset, and ours is always 0. */
#if !defined(SYS_mmap) && defined(SYS_mmap2)
#define SYS_mmap SYS_mmap2
#endif

static inline bool call_is_same(const struct system_call *a,
				const struct system_call *b)
{
	return a->number == b->number &&
	       !memcmp(a->args, b->args, sizeof(a->args));
}

struct machine_code {
	const void *bytes;
	size_t size;
};

/* Of a thread in a ptrace stop. */
int registers_get(pid_t tid, struct registers *registers);
int registers_set(pid_t tid, const struct registers *registers);

u64 registers_pc(const struct registers *registers);
void registers_set_pc(struct registers *registers, u64 pc);
/* All of the stack below this is free. */
u64 registers_stack_top(const struct registers *registers);
/* False for the kernel's own workers, and for a thread in another CPU mode. */
bool registers_run_our_code(const struct registers *registers);

/*
 * The system call that a stopped thread is leaving, and what that returns. On
 * AArch64 the result replaces the first argument, so only the call that it was
 * @seen to sleep in can be known.
 */
struct system_call registers_last_call(const struct thread *thread,
				       const struct system_call *seen);
s64 registers_result(const struct registers *registers);
/* Have that call start again, unless a signal handler runs first. */
void registers_restart_call(struct registers *registers);
void registers_set_arguments(struct registers *registers,
			     const struct system_call *call);
/* The call that a stopped thread will make again, or NO_CALL. */
struct system_call registers_interrupted_call(const struct thread *thread);

/*
 * An ARM kernel winds an interrupted call back before the stop, and keeps the
 * reason to itself. It forgets that reason if the thread makes another call.
 */
extern const bool kernel_hides_restarts;
/* For a thread that is stopped at the start of a call. */
int registers_change_call(pid_t tid, long number);

/*
 * The stub makes one system call for each step of a script. The last step is the
 * way back, which takes the thread to the state in its frame.
 */
struct step {
	long number;
	unsigned long args[SYSCALL_ARGS];
	/* Addresses: for the result, and of the next step if this one fails. */
	unsigned long result;
	unsigned long on_failure;
};

#define ROOM_SIZE 96
#define FRAME_MAX 4096

struct frame {
	/* What goes on the thread's stack. */
	u64 address;
	size_t size;
	u8 bytes[FRAME_MAX] __attribute__((aligned(16)));
	/* The stub, which may end with an address that is for this frame only. */
	u8 code[ROOM_SIZE];
	size_t code_size;
	struct system_call way_back;
	/* Vector registers that a system call destroys, as a regset. */
	u8 vectors[FRAME_MAX] __attribute__((aligned(16)));
	size_t vectors_size;
};

/* All of the stub that is the same for every frame. */
extern const struct machine_code script_stub;
/* As a seccomp filter sees them: where in the stub its calls return, and the ABI. */
extern const u32 stub_call_end;
extern const u32 audit_arch;

/*
 * Lay out a frame below @top, for a return to @own and @signal_mask. Returns
 * -EOPNOTSUPP if the stub could not restore the thread.
 */
int registers_make_frame(pid_t tid, const struct registers *own,
			 u64 signal_mask, u64 top, struct frame *frame);
int registers_restore_vectors(pid_t tid, struct frame *frame);
/* Aim at the @stub, to run the script from the step at address @step. */
void registers_enter_stub(struct registers *registers, u64 stub, u64 frame,
			  u64 step);

/* The breakpoint for the function at *@address, which becomes where it goes. */
struct machine_code breakpoint_for(u64 *address);
/* Where the breakpoint is that the thread has just hit. */
u64 registers_breakpoint(const struct registers *registers);

#endif
