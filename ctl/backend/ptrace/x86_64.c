// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "ctl/backend/ptrace/thread.h"

#define USER_CODE_SEGMENT 0x33
#define RED_ZONE	  128
#define SYSCALL_SIZE	  2
#define SIGPROCMASK_END	  28

/* What the kernel leaves in rax until it has decided on a restart. */
#define ERESTARTSYS	      512
#define ERESTARTNOINTR	      513
#define ERESTARTNOHAND	      514
#define ERESTART_RESTARTBLOCK 516

/* Both stubs go back by a jump: a shadow stack would not allow a return. */
/* clang-format off */
static const u8 injection_code[] = {
	/* None of these instructions changes a flag. */
	0x0f, 0x05,			/* syscall */
	0xb8, 14, 0, 0, 0,		/* mov $SYS_rt_sigprocmask, %eax */
	0xbf, 2, 0, 0, 0,		/* mov $SIG_SETMASK, %edi */
	0x48, 0x89, 0xe6,		/* mov %rsp, %rsi */
	0xba, 0, 0, 0, 0,		/* mov $0, %edx */
	0x41, 0xba, 8, 0, 0, 0,		/* mov $8, %r10d */
	0x0f, 0x05,			/* syscall */
	0x58,				/* pop the mask */
	0x58, 0x5f, 0x5e, 0x5a, 0x59,	/* pop rax, rdi, rsi, rdx, rcx */
	0x41, 0x58, 0x41, 0x59,		/* pop r8, r9 */
	0x41, 0x5a, 0x41, 0x5b, 0x5c,	/* pop r10, r11, rsp */
	0xff, 0x25, 0, 0, 0, 0,		/* jmp *0(%rip) */
};

static const u8 continuation_code[] = {
	0x0f, 0x05,			/* syscall */
	0x48, 0x85, 0xc0,		/* test %rax, %rax */
	0x79, 0x02,			/* jns 1f */
	0x31, 0xc0,			/* xor %eax, %eax */
	0x59, 0x59,			/* 1: pop the mask, and the count so far */
	0x48, 0x01, 0xc8,		/* add %rcx, %rax */
	0x5f, 0x5e, 0x5a, 0x59,		/* pop rdi, rsi, rdx, rcx */
	0x41, 0x58, 0x41, 0x59,		/* pop r8, r9 */
	0x41, 0x5a, 0x9d, 0x5c,		/* pop r10, the flags, rsp */
	0xff, 0xe1,			/* jmp *%rcx */
};
/* clang-format on */

const struct machine_code injection_stub = { injection_code,
					     sizeof(injection_code) };
const u32 syscall_size = SYSCALL_SIZE;
const u32 audit_arch = AUDIT_ARCH_X86_64;
const bool result_erases_argument = false;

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

struct system_call registers_last_call(const struct thread *thread)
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

static void set_arguments(struct user_regs_struct *user,
			  const struct system_call *call)
{
	user->rdi = call->args[0];
	user->rsi = call->args[1];
	user->rdx = call->args[2];
	user->r10 = call->args[3];
	user->r8 = call->args[4];
	user->r9 = call->args[5];
}

bool registers_restart_call(struct registers *registers,
			    const struct system_call *call)
{
	set_arguments(&registers->user, call);
	registers->user.rax = -ERESTARTNOHAND;
	return false;
}

struct system_call registers_rewound_call(const struct thread *thread)
{
	return NO_CALL;
}

struct system_call registers_interrupted_call(const struct thread *thread)
{
	s64 error = -registers_result(&thread->registers);

	if (error < ERESTARTSYS || error > ERESTART_RESTARTBLOCK)
		return NO_CALL;
	return registers_last_call(thread);
}

void registers_skip_call(struct registers *registers, s64 result)
{
	registers->user.rax = result;
	registers->user.rip += SYSCALL_SIZE;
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
			      user->r10,   user->r11, user->rsp };

	memcpy(frame->bytes, words, sizeof(words));
	frame->size = sizeof(words);
	frame->address = top - sizeof(words);
}

int registers_make_frame(pid_t tid, const struct registers *own,
			 u64 signal_mask, enum stub stub, u64 top,
			 struct frame *frame)
{
	struct user_regs_struct user = own->user;

	if (stub == STUB_CONTINUATION) {
		/* A system call is free to change these two. */
		user.rcx = user.rip;
		user.r11 = user.eflags;
		push_registers(&user, signal_mask, top, frame);
		frame->code_size = sizeof(continuation_code);
		memcpy(frame->code, continuation_code, frame->code_size);
		frame->way_back = NO_CALL;
		return 0;
	}

	/* A signal handler could overwrite an address that was on the stack. */
	apply_restart(&user);
	push_registers(&user, signal_mask, top, frame);
	memcpy(frame->code, injection_code, sizeof(injection_code));
	memcpy(frame->code + sizeof(injection_code), &user.rip, sizeof(u64));
	frame->code_size = sizeof(injection_code) + sizeof(u64);
	frame->way_back = (struct system_call){
		SYS_rt_sigprocmask,
		{ SIG_SETMASK, frame->address, 0, sizeof(signal_mask) },
	};
	frame->way_back_end = SIGPROCMASK_END;
	return 0;
}

int registers_restore_vectors(pid_t tid, struct frame *frame)
{
	return 0;
}

void registers_enter_stub(struct registers *registers, u64 stub, u64 frame,
			  const struct system_call *call)
{
	struct user_regs_struct *user = &registers->user;

	user->orig_rax = -1;
	user->rsp = frame;
	user->rip = call ? stub : stub + SYSCALL_SIZE;
	if (!call)
		return;
	user->rax = call->number;
	set_arguments(user, call);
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
