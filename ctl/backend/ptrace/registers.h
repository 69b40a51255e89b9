/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that the ptrace backend and the launcher know of an instruction set. */
#ifndef XTRACE_BACKEND_PTRACE_REGISTERS_H
#define XTRACE_BACKEND_PTRACE_REGISTERS_H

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

#define NO_CALL ((struct system_call){ .number = -1 })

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

/* If so, only a look before the stop can tell a call's first argument. */
extern const bool result_erases_argument;

/* The system call that a stopped thread is leaving, and what that returns. */
struct system_call registers_last_call(const struct thread *thread);
s64 registers_result(const struct registers *registers);
/*
 * Have that @call start again. Returns false if the kernel will still turn that
 * into EINTR for a signal handler, and true if that is now up to us.
 */
bool registers_restart_call(struct registers *registers,
			    const struct system_call *call);

/*
 * An ARM kernel winds an interrupted call back before the stop, and keeps the
 * reason to itself. This is the call at which the thread then stands.
 */
struct system_call registers_rewound_call(const struct thread *thread);
/* The call that the kernel may start again, on any machine. */
struct system_call registers_interrupted_call(const struct thread *thread);
/* Step over the call at which it stands, as though that had given @result. */
void registers_skip_call(struct registers *registers, s64 result);

/* A stub makes one system call, and takes the thread back to its frame. */
enum stub {
	/* It drops the result. Only the death of the tracer lets it get so far. */
	STUB_INJECTION,
	/* It adds the result to the frame's. An error only counts against 0. */
	STUB_CONTINUATION,
};

#define ROOM_SIZE 64
#define FRAME_MAX 4096

struct frame {
	/* What goes on the thread's stack. */
	u64 address;
	size_t size;
	u8 bytes[FRAME_MAX] __attribute__((aligned(16)));
	/* The stub, which may end with an address that is for this frame only. */
	u8 code[ROOM_SIZE];
	size_t code_size;
	/* The call that the stub makes on its way back, and where in the stub. */
	struct system_call way_back;
	u32 way_back_end;
	/* Vector registers that a system call destroys, as a regset. */
	u8 vectors[FRAME_MAX] __attribute__((aligned(16)));
	size_t vectors_size;
};

/* All of the injection stub that is the same for every frame. */
extern const struct machine_code injection_stub;
extern const u32 syscall_size;
/* As a seccomp filter sees it. */
extern const u32 audit_arch;

/*
 * Lay out a frame below @top, for a return to @own and @signal_mask. Returns
 * -EOPNOTSUPP if the stub could not restore the thread.
 */
int registers_make_frame(pid_t tid, const struct registers *own,
			 u64 signal_mask, enum stub stub, u64 top,
			 struct frame *frame);
int registers_restore_vectors(pid_t tid, struct frame *frame);
/* Aim at the stub: to make @call, or with NULL only to go back. */
void registers_enter_stub(struct registers *registers, u64 stub, u64 frame,
			  const struct system_call *call);

/* The breakpoint for the function at *@address, which becomes where it goes. */
struct machine_code breakpoint_for(u64 *address);
/* Where the breakpoint is that the thread has just hit. */
u64 registers_breakpoint(const struct registers *registers);

#endif
