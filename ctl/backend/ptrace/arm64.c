// SPDX-License-Identifier: GPL-2.0-or-later
#include <elf.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "ctl/backend/ptrace/thread.h"

/* After the C library's header, which it would contradict. */
#include <asm/ptrace.h>

#define SVC	     0xd4000001
#define SYSCALL_SIZE 4
#define NUMBER	     8
#define STEP	     9

#define REGSET_STREAMING_SVE 0x40b
#define REGSET_GCS	     0x410

/* Only rt_sigreturn can go back with every register, and with BTYPE. */
struct signal_frame {
	siginfo_t info;
	ucontext_t context;
};

#define FRAME_FIELD(name) \
	offsetof(struct signal_frame, context.uc_mcontext.name)

/* clang-format off */
static const u32 stub_code[] = {
	0xa9400128,	/* 1: ldp x8, x0, [x9] */
	0xa9410921,	/* ldp x1, x2, [x9, #16] */
	0xa9421123,	/* ldp x3, x4, [x9, #32] */
	0xf9401925,	/* ldr x5, [x9, #48] */
	SVC,
	0xa9438921,	/* ldp x1, x2, [x9, #result] */
	0xf9000020,	/* str x0, [x1] */
	0x91012129,	/* add x9, x9, #sizeof(struct step) */
	0xb13ffc1f,	/* cmn x0, #4095 */
	0x9a892049,	/* csel x9, x2, x9, cs */
	0x17fffff6,	/* b 1b */
};
/* clang-format on */

const struct machine_code script_stub = { stub_code, sizeof(stub_code) };
const u32 stub_call_end = 20;
const u32 audit_arch = AUDIT_ARCH_AARCH64;
const bool kernel_hides_restarts = true;

static int get_regset(pid_t tid, long type, void *data, size_t size)
{
	struct iovec vector = { data, size };

	return ptrace(PTRACE_GETREGSET, tid, type, &vector) ? -errno : 0;
}

static int set_regset(pid_t tid, long type, const void *data, size_t size)
{
	struct iovec vector = { (void *)data, size };

	return ptrace(PTRACE_SETREGSET, tid, type, &vector) ? -errno : 0;
}

int registers_get(pid_t tid, struct registers *registers)
{
	*registers = (struct registers){};
	return get_regset(tid, NT_PRSTATUS, &registers->user, sizeof(registers->user)) ?:
		       get_regset(tid, NT_ARM_TLS, &registers->thread_pointer,
				  sizeof(registers->thread_pointer));
}

int registers_set(pid_t tid, const struct registers *registers)
{
	return set_regset(tid, NT_PRSTATUS, &registers->user,
			  sizeof(registers->user));
}

u64 registers_pc(const struct registers *registers)
{
	return registers->user.pc;
}

void registers_set_pc(struct registers *registers, u64 pc)
{
	registers->user.pc = pc;
	registers->user.pstate &= ~PSR_BTYPE_MASK;
}

u64 registers_stack_top(const struct registers *registers)
{
	return registers->user.sp;
}

/* The regset of a 32-bit thread ends before these. */
bool registers_run_our_code(const struct registers *registers)
{
	return registers->user.pc && registers->user.sp;
}

static struct system_call call_at(const struct thread *thread, u64 address)
{
	const struct user_regs_struct *user = &thread->registers.user;
	struct system_call call = { .number = (int)user->regs[NUMBER] };
	u32 word;

	if (process_read(&thread->process, address, &word, sizeof(word)) ||
	    word != SVC)
		return NO_CALL;
	memcpy(call.args, user->regs, sizeof(call.args));
	return call;
}

struct system_call registers_last_call(const struct thread *thread,
				       const struct system_call *seen)
{
	struct system_call call =
		call_at(thread, thread->registers.user.pc - SYSCALL_SIZE);

	call.args[0] = seen->args[0];
	return call_is_same(&call, seen) ? call : NO_CALL;
}

s64 registers_result(const struct registers *registers)
{
	return (s64)registers->user.regs[0];
}

void registers_restart_call(struct registers *registers)
{
	registers->user.pc -= SYSCALL_SIZE;
}

void registers_set_arguments(struct registers *registers,
			     const struct system_call *call)
{
	memcpy(registers->user.regs, call->args, sizeof(call->args));
}

struct system_call registers_interrupted_call(const struct thread *thread)
{
	return call_at(thread, thread->registers.user.pc);
}

int registers_change_call(pid_t tid, long number)
{
	return set_regset(tid, NT_ARM_SYSTEM_CALL, &(int){ (int)number },
			  sizeof(int));
}

static bool has_live_vectors(pid_t tid, long type, struct user_sve_header *sve)
{
	return !get_regset(tid, type, sve, sizeof(*sve)) &&
	       (sve->flags & SVE_PT_REGS_MASK) == SVE_PT_REGS_SVE;
}

/* A call ends streaming mode, and a guarded stack admits no forged frame. */
static bool can_return_by_signal_frame(pid_t tid)
{
	struct user_sve_header streaming;
	u64 gcs[3];

	return !has_live_vectors(tid, REGSET_STREAMING_SVE, &streaming) &&
	       (get_regset(tid, REGSET_GCS, gcs, sizeof(gcs)) || !(gcs[0] & 1));
}

static void *add_record(struct frame *frame, u32 magic, u32 size)
{
	struct _aarch64_ctx *record = (void *)(frame->bytes + frame->size);

	*record = (struct _aarch64_ctx){ magic, size };
	frame->size += size ?: 16;
	return record;
}

static int add_fpsimd(pid_t tid, struct frame *frame)
{
	struct fpsimd_context *record =
		add_record(frame, FPSIMD_MAGIC, sizeof(*record));
	struct user_fpsimd_state state;
	int err = get_regset(tid, NT_PRFPREG, &state, sizeof(state));

	if (err)
		return err;
	record->fpsr = state.fpsr;
	record->fpcr = state.fpcr;
	memcpy(record->vregs, state.vregs, sizeof(state.vregs));
	return 0;
}

/* A system call zeroes the predicates, and all but 128 bits of each vector. */
static int add_sve(pid_t tid, struct frame *frame)
{
	struct user_sve_header header;
	struct sve_context *record;
	u32 size;
	int err;

	if (!has_live_vectors(tid, NT_ARM_SVE, &header))
		return 0;
	size = round_up(SVE_SIG_CONTEXT_SIZE(sve_vq_from_vl(header.vl)), 16);
	if (frame->size + size + 16 > FRAME_MAX)
		return -EOPNOTSUPP;
	err = get_regset(tid, NT_ARM_SVE, frame->vectors, header.size);
	if (err)
		return err;

	frame->vectors_size = header.size;
	record = add_record(frame, SVE_MAGIC, size);
	record->vl = header.vl;
	memcpy(record + 1, frame->vectors + sizeof(header),
	       size - sizeof(*record));
	return 0;
}

int registers_make_frame(pid_t tid, const struct registers *own,
			 u64 signal_mask, u64 top, struct frame *frame)
{
	const int no_change = SS_ONSTACK | SS_DISABLE;
	int err;

	if (!can_return_by_signal_frame(tid))
		return -EOPNOTSUPP;
	*frame = (struct frame){
		.size = FRAME_FIELD(__reserved),
		.code_size = sizeof(stub_code),
		.way_back.number = SYS_rt_sigreturn,
	};
	memcpy(frame->code, stub_code, sizeof(stub_code));

	/* The kernel passes over an alternate stack that makes no sense. */
	memcpy(frame->bytes +
		       offsetof(struct signal_frame, context.uc_stack.ss_flags),
	       &no_change, sizeof(no_change));
	memcpy(frame->bytes + offsetof(struct signal_frame, context.uc_sigmask),
	       &signal_mask, sizeof(signal_mask));
	memcpy(frame->bytes + FRAME_FIELD(regs), &own->user, sizeof(own->user));
	err = add_fpsimd(tid, frame) ?: add_sve(tid, frame);
	add_record(frame, 0, 0);
	frame->address = round_down(top - frame->size, 16);
	return err;
}

int registers_restore_vectors(pid_t tid, struct frame *frame)
{
	if (!frame->vectors_size)
		return 0;
	return set_regset(tid, NT_ARM_SVE, frame->vectors, frame->vectors_size);
}

void registers_enter_stub(struct registers *registers, u64 stub, u64 frame,
			  u64 step)
{
	registers->user.sp = frame;
	registers->user.regs[STEP] = step;
	registers_set_pc(registers, stub);
}

struct machine_code breakpoint_for(u64 *address)
{
	static const u32 brk = 0xd4200000;

	return (struct machine_code){ &brk, sizeof(brk) };
}

u64 registers_breakpoint(const struct registers *registers)
{
	return registers->user.pc;
}
