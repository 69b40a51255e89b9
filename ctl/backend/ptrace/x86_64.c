// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/audit.h>
#include <sys/ptrace.h>

#include "ctl/backend/ptrace/thread.h"

#define USER_CODE_SEGMENT 0x33
#define RED_ZONE	  128
#define SYSCALL_SIZE	  2

/* What the kernel leaves in rax until it has decided on a restart. */
#define ERESTARTSYS	      512
#define ERESTARTNOINTR	      513
#define ERESTARTNOHAND	      514
#define ERESTART_RESTARTBLOCK 516

/* It goes back by a jump: a shadow stack would not allow a return. */
/* clang-format off */
static const u8 stub_code[] = {
	0x48, 0x8b, 0x03,		/* 1: mov number(%rbx), %rax */
	0x48, 0x85, 0xc0,		/* test %rax, %rax */
	0x78, 0x32,			/* js 2f */
	0x48, 0x8b, 0x7b, 8,		/* mov the arguments, to %rdi */
	0x48, 0x8b, 0x73, 16,		/* %rsi */
	0x48, 0x8b, 0x53, 24,		/* %rdx */
	0x4c, 0x8b, 0x53, 32,		/* %r10 */
	0x4c, 0x8b, 0x43, 40,		/* %r8 */
	0x4c, 0x8b, 0x4b, 48,		/* %r9 */
	0x0f, 0x05,			/* syscall */
	0x48, 0x8b, 0x4b, 56,		/* mov result(%rbx), %rcx */
	0x48, 0x89, 0x01,		/* mov %rax, (%rcx) */
	0x48, 0x83, 0xc3, 72,		/* add $sizeof(struct step), %rbx */
	0x48, 0x3d, 1, 0xf0, 0xff, 0xff,/* cmp $-4095, %rax */
	0x48, 0x0f, 0x43, 0x5b, 0xf8,	/* cmovae on_failure, %rbx */
	0xeb, 0xc6,			/* jmp 1b */
	0x58,				/* 2: pop the mask */
	0x58, 0x5f, 0x5e, 0x5a, 0x59,	/* pop rax, rdi, rsi, rdx, rcx */
	0x41, 0x58, 0x41, 0x59,		/* pop r8, r9 */
	0x41, 0x5a, 0x41, 0x5b,		/* pop r10, r11 */
	0x5b, 0x9d, 0x5c,		/* pop rbx, the flags, rsp */
	0xff, 0x25, 0, 0, 0, 0,		/* jmp *0(%rip) */
};
/* clang-format on */

const struct machine_code script_stub = { stub_code, sizeof(stub_code) };
const u32 stub_call_end = 34;
const u32 audit_arch = AUDIT_ARCH_X86_64;
const bool kernel_hides_restarts = false;

int registers_get(pid_t tid, struct registers *registers)
{
	if (ptrace(PTRACE_GETREGS, tid, 0, &registers->user))
		return -errno;
	registers->thread_pointer = registers->user.fs_base;
	return 0;
}

int registers_set(pid_t tid, const struct registers *registers)
{
	return ptrace(PTRACE_SETREGS, tid, 0, &registers->user) ? -errno : 0;
}

u64 registers_pc(const struct registers *registers)
{
	return registers->user.rip;
}

void registers_set_pc(struct registers *registers, u64 pc)
{
	registers->user.rip = pc;
}

u64 registers_stack_top(const struct registers *registers)
{
	return registers->user.rsp - RED_ZONE;
}

bool registers_run_our_code(const struct registers *registers)
{
	return registers->user.cs == USER_CODE_SEGMENT && registers->user.rip &&
	       registers->user.rsp;
}

struct system_call registers_last_call(const struct thread *thread,
				       const struct system_call *seen)
{
	const struct user_regs_struct *user = &thread->registers.user;

	return (struct system_call){
		(long)user->orig_rax,
		{ user->rdi, user->rsi, user->rdx, user->r10, user->r8,
		  user->r9 },
	};
}

s64 registers_result(const struct registers *registers)
{
	return (s64)registers->user.rax;
}

void registers_restart_call(struct registers *registers)
{
	registers->user.rax = -ERESTARTNOHAND;
}

void registers_set_arguments(struct registers *registers,
			     const struct system_call *call)
{
	struct user_regs_struct *user = &registers->user;

	user->rdi = call->args[0];
	user->rsi = call->args[1];
	user->rdx = call->args[2];
	user->r10 = call->args[3];
	user->r8 = call->args[4];
	user->r9 = call->args[5];
}

struct system_call registers_interrupted_call(const struct thread *thread)
{
	s64 error = -registers_result(&thread->registers);

	if (error < ERESTARTSYS || error > ERESTART_RESTARTBLOCK)
		return NO_CALL;
	return registers_last_call(thread, NULL);
}

int registers_change_call(pid_t tid, long number)
{
	return -EOPNOTSUPP;
}

/* What the kernel would do on the way back to user space. */
static void apply_restart(struct user_regs_struct *user)
{
	if ((long)user->orig_rax < 0)
		return;

	switch (-(s64)user->rax) {
	case ERESTARTSYS:
	case ERESTARTNOINTR:
	case ERESTARTNOHAND:
		user->rax = user->orig_rax;
		break;
	case ERESTART_RESTARTBLOCK:
		user->rax = SYS_restart_syscall;
		break;
	default:
		return;
	}
	user->rip -= SYSCALL_SIZE;
}

static void push_registers(const struct user_regs_struct *user, u64 signal_mask,
			   u64 top, struct frame *frame)
{
	const u64 words[] = { signal_mask, user->rax, user->rdi, user->rsi,
			      user->rdx,   user->rcx, user->r8,	 user->r9,
			      user->r10,   user->r11, user->rbx, user->eflags,
			      user->rsp };

	memcpy(frame->bytes, words, sizeof(words));
	frame->size = sizeof(words);
	frame->address = top - sizeof(words);
}

int registers_make_frame(pid_t tid, const struct registers *own,
			 u64 signal_mask, u64 top, struct frame *frame)
{
	struct user_regs_struct user = own->user;

	/* A signal handler could overwrite an address that was on the stack. */
	apply_restart(&user);
	push_registers(&user, signal_mask, top, frame);
	memcpy(frame->code, stub_code, sizeof(stub_code));
	memcpy(frame->code + sizeof(stub_code), &user.rip, sizeof(u64));
	frame->code_size = sizeof(stub_code) + sizeof(u64);
	frame->way_back = (struct system_call){
		SYS_rt_sigprocmask,
		{ SIG_SETMASK, frame->address, 0, sizeof(signal_mask) },
	};
	return 0;
}

int registers_restore_vectors(pid_t tid, struct frame *frame)
{
	return 0;
}

void registers_enter_stub(struct registers *registers, u64 stub, u64 frame,
			  u64 step)
{
	struct user_regs_struct *user = &registers->user;

	user->orig_rax = -1;
	user->rsp = frame;
	user->rbx = step;
	user->rip = stub;
}

struct machine_code breakpoint_for(u64 *address)
{
	static const u8 int3 = 0xcc;

	return (struct machine_code){ &int3, sizeof(int3) };
}

u64 registers_breakpoint(const struct registers *registers)
{
	return registers->user.rip - 1;
}
