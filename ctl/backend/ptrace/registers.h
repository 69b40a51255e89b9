/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that the ptrace backend and the launcher know of an instruction set. */
#ifndef XTRACE_BACKEND_PTRACE_REGISTERS_H
#define XTRACE_BACKEND_PTRACE_REGISTERS_H

#include <sys/types.h>
#include <sys/user.h>

#include "ctl/util/base.h"

#define SYSCALL_ARGS 6

struct registers {
	struct user_regs_struct user;
};

struct system_call {
	long number;
	u64 args[SYSCALL_ARGS];
};

struct machine_code {
	const u8 *bytes;
	size_t size;
};

/* Of a thread in a ptrace stop. */
int registers_get(pid_t tid, struct registers *registers);
int registers_set(pid_t tid, const struct registers *registers);

u64 registers_pc(const struct registers *registers);
void registers_set_pc(struct registers *registers, u64 pc);
u64 registers_thread_pointer(const struct registers *registers);
/* False for the kernel's own workers, and for a thread in another CPU mode. */
bool registers_run_our_code(const struct registers *registers);

/* The system call that the thread is leaving, or -1, and what that returns. */
struct system_call registers_call(const struct registers *registers);
s64 registers_result(const struct registers *registers);
/* Have that call start again, unless a signal handler runs first. */
void registers_restart_syscall(struct registers *registers);

/*
 * The stub makes one system call, and then takes the thread back to where it
 * was borrowed, with the signal mask and the registers in its frame. Only a
 * thread whose tracer has died runs that second part.
 */
extern const struct machine_code injection_stub;

#define FRAME_SCRATCH 16

struct injection_frame {
	u64 signal_mask;
	u64 registers[10];
	/* For the arguments and results of injected calls. */
	u8 scratch[FRAME_SCRATCH];
};

/* Fill in @frame, and return where on the thread's stack it belongs. */
u64 registers_make_frame(const struct registers *own, u64 signal_mask,
			 struct injection_frame *frame);
/* Aim at the stub: to make @call, or with NULL only to go back. */
void registers_enter_stub(struct registers *registers, u64 stub, u64 frame,
			  const struct system_call *call);
/* For a thread that is about to make the stub's call. */
void registers_skip_call(struct registers *registers);

/* This one makes a write, and returns from the write that it continues. */
extern const struct machine_code transfer_stub;

struct transfer_frame {
	u64 buffer;
	u64 size;
	u64 pc;
};

/*
 * Aim a thread that is leaving a short write at that stub. Returns where @frame
 * belongs, or 0 if the thread was in the stub and has one.
 */
u64 registers_resume_transfer(struct registers *registers, u64 stub,
			      struct transfer_frame *frame);

extern const struct machine_code breakpoint;
/* Where the breakpoint is that the thread has just hit. */
u64 registers_breakpoint(const struct registers *registers);

#endif
