// SPDX-License-Identifier: GPL-2.0-or-later
#ifdef __x86_64__

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "ctl/backend/ptrace/registers.h"

#define USER_CODE_SEGMENT 0x33
#define RED_ZONE	  128
#define SYSCALL_SIZE	  2

/* What the kernel leaves in rax until it has decided on a restart. */
#define ERESTARTSYS	      512
#define ERESTARTNOINTR	      513
#define ERESTARTNOHAND	      514
#define ERESTART_RESTARTBLOCK 516

/* None of these instructions changes a flag. */
/* clang-format off */
static const u8 stub_bytes[] = {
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
	0x41, 0x5a, 0x41, 0x5b,		/* pop r10, r11 */
	0xc2, FRAME_SCRATCH + RED_ZONE, 0, /* ret, and drop the rest */
};

static const u8 transfer_bytes[] = {
	0x0f, 0x05,			/* syscall */
	0x48, 0x85, 0xc0,		/* test %rax, %rax */
	0x78, 0x03,			/* js 1f */
	0x48, 0x01, 0xc6,		/* add %rax, %rsi */
	0x48, 0x89, 0xf0,		/* 1: mov %rsi, %rax */
	0x5e,				/* pop %rsi */
	0x48, 0x29, 0xf0,		/* sub %rsi, %rax */
	0x5a, 0x59,			/* pop rdx, rcx */
	0x41, 0x53, 0x9d,		/* push %r11; popf */
	0x48, 0x8d, 0xa4, 0x24, RED_ZONE, 0, 0, 0, /* lea RED_ZONE(%rsp), %rsp */
	0xff, 0xe1,			/* jmp *%rcx */
};
/* clang-format on */

const struct machine_code injection_stub = { stub_bytes, sizeof(stub_bytes) };
const struct machine_code transfer_stub = { transfer_bytes,
					    sizeof(transfer_bytes) };
const struct machine_code breakpoint = { (const u8[]){ 0xcc }, 1 };

int registers_get(pid_t tid, struct registers *registers)
{
	return ptrace(PTRACE_GETREGS, tid, 0, &registers->user) ? -errno : 0;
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

u64 registers_thread_pointer(const struct registers *registers)
{
	return registers->user.fs_base;
}

bool registers_run_our_code(const struct registers *registers)
{
	return registers->user.cs == USER_CODE_SEGMENT && registers->user.rip &&
	       registers->user.rsp;
}

struct system_call registers_call(const struct registers *registers)
{
	const struct user_regs_struct *user = &registers->user;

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

void registers_restart_syscall(struct registers *registers)
{
	registers->user.rax = -ERESTARTNOHAND;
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

u64 registers_make_frame(const struct registers *own, u64 signal_mask,
			 struct injection_frame *frame)
{
	struct user_regs_struct user = own->user;

	apply_restart(&user);
	*frame = (struct injection_frame){
		.signal_mask = signal_mask,
		.registers = { user.rax, user.rdi, user.rsi, user.rdx, user.rcx,
			       user.r8, user.r9, user.r10, user.r11, user.rip },
	};
	return user.rsp - RED_ZONE - sizeof(*frame);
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
	user->rdi = call->args[0];
	user->rsi = call->args[1];
	user->rdx = call->args[2];
	user->r10 = call->args[3];
	user->r8 = call->args[4];
	user->r9 = call->args[5];
}

void registers_skip_call(struct registers *registers)
{
	registers->user.rip += SYSCALL_SIZE;
}

u64 registers_resume_transfer(struct registers *registers, u64 stub,
			      struct transfer_frame *frame)
{
	struct user_regs_struct *user = &registers->user;
	bool in_stub = user->rip == stub + SYSCALL_SIZE;

	*frame = (struct transfer_frame){ user->rsi, user->rdx, user->rip };
	user->rsi += user->rax;
	user->rdx -= user->rax;
	user->rax = user->orig_rax;
	user->orig_rax = -1;
	user->rip = stub;
	if (in_stub)
		return 0;
	user->rsp -= RED_ZONE + sizeof(*frame);
	return user->rsp;
}

u64 registers_breakpoint(const struct registers *registers)
{
	return registers->user.rip - breakpoint.size;
}

#endif
