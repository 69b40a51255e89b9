// SPDX-License-Identifier: GPL-2.0-or-later
#include <elf.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "ctl/backend/ptrace/syscalls.h"

/* After the C library's header, which it would contradict. */
#include <asm/ptrace.h>

#define SVC	     0xd4000001
#define SYSCALL_SIZE 4
#define NUMBER	     8

#define REGSET_STREAMING_SVE 0x40b
#define REGSET_GCS	     0x410

/* Only rt_sigreturn can go back with every register, and with BTYPE. */
struct signal_frame {
	siginfo_t info;
	ucontext_t context;
};

#define FRAME_FIELD(name) \
	offsetof(struct signal_frame, context.uc_mcontext.name)
#define FRAME_X0 (FRAME_FIELD(regs) / 8 << 10)

/* clang-format off */
static const u32 injection_code[] = {
	SVC,
	0xd2801168,		/* mov x8, #SYS_rt_sigreturn */
	SVC,
};

static const u32 continuation_code[] = {
	SVC,
	0xf94003e1 | FRAME_X0,	/* ldr x1, [sp, #x0] */
	0xb4000041,		/* cbz x1, 1f */
	0x8aa0fc00,		/* bic x0, x0, x0, asr #63 */
	0x8b010000,		/* 1: add x0, x0, x1 */
	0xf90003e0 | FRAME_X0,	/* str x0, [sp, #x0] */
	0xd2801168,		/* mov x8, #SYS_rt_sigreturn */
	SVC,
};
/* clang-format on */

const struct machine_code injection_stub = { injection_code,
					     sizeof(injection_code) };
const u32 syscall_size = SYSCALL_SIZE;
const u32 audit_arch = AUDIT_ARCH_AARCH64;
const bool result_erases_argument = true;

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

	if (process_read(thread->process, address, &word, sizeof(word)) ||
	    word != SVC)
		return NO_CALL;
	memcpy(call.args, user->regs, sizeof(call.args));
	return call;
}

/* Then the last call was rt_sigreturn, whose frame is still below the stack. */
static bool is_back_from_handler(const struct thread *thread)
{
	const struct user_regs_struct *user = &thread->registers.user;
	u64 frame = round_down(user->sp, 16) - 16 - sizeof(struct signal_frame);
	struct user_regs_struct saved;

	return !process_read(thread->process, frame + FRAME_FIELD(regs), &saved,
			     sizeof(saved)) &&
	       !memcmp(&saved, user, offsetof(struct user_regs_struct, pstate));
}

/*
 * By the time of the stop, the kernel shows neither the call nor the x0 that its
 * result replaced. So it must be the call that we saw the thread sleep in.
 */
struct system_call registers_last_call(const struct thread *thread)
{
	struct system_call call =
		call_at(thread, thread->registers.user.pc - SYSCALL_SIZE);
	struct call_counts now;

	call.args[0] = thread->asleep_in.args[0];
	if (!syscall_can_restart(call.number) ||
	    !syscall_is_same(&call, &thread->asleep_in))
		return NO_CALL;
	now = thread_count_calls(thread);
	if (lookalike_is_possible(thread, &now))
		return NO_CALL;
	/* The stop is one of these sleeps. */
	if (now.sleeps > thread->counts.sleeps + 1 &&
	    is_back_from_handler(thread))
		return NO_CALL;
	return call;
}

s64 registers_result(const struct registers *registers)
{
	return (s64)registers->user.regs[0];
}

bool registers_restart_call(struct registers *registers,
			    const struct system_call *call)
{
	memcpy(registers->user.regs, call->args, sizeof(call->args));
	registers->user.pc -= SYSCALL_SIZE;
	return true;
}

struct system_call registers_rewound_call(const struct thread *thread)
{
	return call_at(thread, thread->registers.user.pc);
}

struct system_call registers_interrupted_call(const struct thread *thread)
{
	return registers_rewound_call(thread);
}

void registers_skip_call(struct registers *registers, s64 result)
{
	registers->user.regs[0] = result;
	registers_set_pc(registers, registers->user.pc + SYSCALL_SIZE);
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
			 u64 signal_mask, enum stub stub, u64 top,
			 struct frame *frame)
{
	const int no_change = SS_ONSTACK | SS_DISABLE;
	bool injection = stub == STUB_INJECTION;
	int err;

	if (!can_return_by_signal_frame(tid))
		return -EOPNOTSUPP;
	*frame = (struct frame){
		.size = FRAME_FIELD(__reserved),
		.code_size = injection ? sizeof(injection_code) :
					 sizeof(continuation_code),
		.way_back.number = SYS_rt_sigreturn,
	};
	memcpy(frame->code, injection ? injection_code : continuation_code,
	       frame->code_size);
	frame->way_back_end = frame->code_size;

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
			  const struct system_call *call)
{
	registers->user.sp = frame;
	registers_set_pc(registers, call ? stub : stub + SYSCALL_SIZE);
	if (!call)
		return;
	registers->user.regs[NUMBER] = call->number;
	memcpy(registers->user.regs, call->args, sizeof(call->args));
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
