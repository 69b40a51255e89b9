// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/audit.h>
#include <sys/ptrace.h>

#include "ctl/backend/ptrace/thread.h"

#define SVC	     0xef000000
#define THUMB_SVC    0xdf00
#define SYSCALL_SIZE 4

enum {
	NUMBER = 7,
	STEP,
	SP = 13,
	PC = 15,
	CPSR,
	ORIGINAL_R0
};

#define CPSR_THUMB    0x00000020UL
#define CPSR_IT_BLOCK 0x0600fc00UL

#define VFP_MAGIC 0x56465001

/* Only sigreturn can go back into the middle of an IT block. */
struct signal_frame {
	u32 flags;
	u32 link;
	stack_t stack;
	u32 fault[3];
	u32 registers[CPSR + 1];
	u32 fault_address;
	u64 signal_mask[16];
	struct {
		u32 magic;
		u32 size;
		u64 registers[32];
		u64 status;
		u32 exception[3];
	} vfp;
	u64 end;
};

/* clang-format off */
static const u32 stub_code[] = {
	0xe4987004,	/* 1: ldr r7, [r8], #4 */
	0xe8b8003f,	/* ldm r8!, {r0-r5} */
	SVC,
	0xe8b80006,	/* ldm r8!, {r1, r2} */
	0xe5810000,	/* str r0, [r1] */
	0xe3700a01,	/* cmn r0, #4096 */
	0x81a08002,	/* movhi r8, r2 */
	0xeafffff7,	/* b 1b */
};
/* clang-format on */

const struct machine_code script_stub = { stub_code, sizeof(stub_code) };
const u32 stub_call_end = 12;
const u32 audit_arch = AUDIT_ARCH_ARM;
const bool kernel_hides_restarts = true;

int registers_get(pid_t tid, struct registers *registers)
{
	unsigned long pointer;

	if (ptrace(PTRACE_GETREGS, tid, 0, &registers->user) ||
	    ptrace(PTRACE_GET_THREAD_AREA, tid, 0, &pointer))
		return -errno;
	registers->thread_pointer = pointer;
	return 0;
}

int registers_set(pid_t tid, const struct registers *registers)
{
	return ptrace(PTRACE_SETREGS, tid, 0, &registers->user) ? -errno : 0;
}

u64 registers_pc(const struct registers *registers)
{
	return registers->user.uregs[PC];
}

void registers_set_pc(struct registers *registers, u64 pc)
{
	registers->user.uregs[PC] = pc & ~1UL;
	registers->user.uregs[CPSR] &= ~CPSR_IT_BLOCK;
}

u64 registers_stack_top(const struct registers *registers)
{
	return registers->user.uregs[SP];
}

bool registers_run_our_code(const struct registers *registers)
{
	return registers->user.uregs[PC] && registers->user.uregs[SP];
}

static u32 svc_size(const struct registers *registers)
{
	return registers->user.uregs[CPSR] & CPSR_THUMB ? 2 : SYSCALL_SIZE;
}

/* The call by which it last entered the kernel, unless an exception did that. */
static struct system_call entering_call(const struct thread *thread)
{
	struct system_call call;
	u64 pc;

	if (thread->registers.user.uregs[ORIGINAL_R0] == ~0UL ||
	    !thread_read_call(thread, &call, &pc))
		return NO_CALL;
	return call;
}

static bool is_svc(const struct thread *thread, u64 address)
{
	u32 size = svc_size(&thread->registers), word = 0;

	return !process_read(&thread->process, address, &word, size) &&
	       word == (size == SYSCALL_SIZE ? SVC : THUMB_SVC);
}

struct system_call registers_last_call(const struct thread *thread,
				       const struct system_call *seen)
{
	const struct registers *registers = &thread->registers;
	struct system_call call;

	if (!is_svc(thread, registers_pc(registers) - svc_size(registers)))
		return NO_CALL;
	/* After sigreturn, the registers are those of another call. */
	call = entering_call(thread);
	if (call.number != (long)registers->user.uregs[NUMBER])
		return NO_CALL;
	call.args[0] = registers->user.uregs[ORIGINAL_R0];
	return call;
}

/* An address above 2G is no error. */
s64 registers_result(const struct registers *registers)
{
	u32 result = registers->user.uregs[0];

	return result > -4096U ? (s64)(s32)result : (s64)result;
}

void registers_set_arguments(struct registers *registers,
			     const struct system_call *call)
{
	for (int i = 0; i < SYSCALL_ARGS; i++)
		registers->user.uregs[i] = call->args[i];
}

void registers_restart_call(struct registers *registers)
{
	registers->user.uregs[PC] -= svc_size(registers);
}

struct system_call registers_interrupted_call(const struct thread *thread)
{
	const unsigned long *words = thread->registers.user.uregs;
	struct system_call call = { .number = (long)words[NUMBER] };

	if ((words[CPSR] & CPSR_IT_BLOCK) || !is_svc(thread, words[PC]))
		return NO_CALL;
	/* The kernel goes on to this one without a change to r7. */
	if (entering_call(thread).number == SYS_restart_syscall)
		call.number = SYS_restart_syscall;
	for (int i = 0; i < SYSCALL_ARGS; i++)
		call.args[i] = words[i];
	return call;
}

int registers_change_call(pid_t tid, long number)
{
	return ptrace(PTRACE_SET_SYSCALL, tid, 0, number) ? -errno : 0;
}

int registers_make_frame(pid_t tid, const struct registers *own,
			 u64 signal_mask, u64 top, struct frame *frame)
{
	struct signal_frame signal = {
		.signal_mask = { signal_mask },
		.vfp = { .magic = VFP_MAGIC, .size = sizeof(signal.vfp) },
	};

	memcpy(signal.registers, own->user.uregs, sizeof(signal.registers));
	/* This fills in the status too. */
	if (ptrace(PTRACE_GETVFPREGS, tid, 0, signal.vfp.registers))
		return -errno;

	*frame = (struct frame){
		.address = round_down(top - sizeof(signal), 8),
		.size = sizeof(signal),
		.code_size = sizeof(stub_code),
		.way_back.number = SYS_sigreturn,
	};
	memcpy(frame->bytes, &signal, sizeof(signal));
	memcpy(frame->code, stub_code, sizeof(stub_code));
	return 0;
}

int registers_restore_vectors(pid_t tid, struct frame *frame)
{
	return 0;
}

void registers_enter_stub(struct registers *registers, u64 stub, u64 frame,
			  u64 step)
{
	registers->user.uregs[SP] = frame;
	registers->user.uregs[STEP] = step;
	registers->user.uregs[CPSR] &= ~CPSR_THUMB;
	registers_set_pc(registers, stub);
}

/* The undefined instructions for which the kernel sends SIGTRAP. */
struct machine_code breakpoint_for(u64 *address)
{
	static const u32 arm = 0xe7f001f0;
	static const u16 thumb = 0xde01;

	if (!(*address & 1))
		return (struct machine_code){ &arm, sizeof(arm) };
	*address -= 1;
	return (struct machine_code){ &thumb, sizeof(thumb) };
}

u64 registers_breakpoint(const struct registers *registers)
{
	return registers->user.uregs[PC];
}
