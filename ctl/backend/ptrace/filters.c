// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>
#include <sys/ptrace.h>

#include "ctl/backend/ptrace/filters.h"

/* Classic BPF. The kernel has checked every offset and jump. */
struct machine {
	const struct seccomp_data *call;
	u32 a;
	u32 x;
	u32 memory[BPF_MEMWORDS];
};

int filters_read(pid_t tid, struct filters *filters)
{
	filters->size = 0;
	for (long index = 0; filters->size <= MAX_FILTER_CODE; index++) {
		struct sock_filter *header = &filters->code[filters->size];
		long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index,
				     header + 1);

		if (length <= 0)
			return errno == ENOENT ? 0 : -errno;
		header->k = length;
		filters->size += 1 + length;
	}
	return -E2BIG;
}

static u32 load(const struct machine *machine, const struct sock_filter *op)
{
	u32 word;

	switch (BPF_MODE(op->code)) {
	case BPF_ABS:
		memcpy(&word, (const u8 *)machine->call + op->k, sizeof(word));
		return word;
	case BPF_MEM:
		return machine->memory[op->k];
	case BPF_LEN:
		return sizeof(*machine->call);
	default:
		return op->k;
	}
}

static u32 calculate(u32 operation, u32 a, u32 b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return b ? a / b : 0;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << b % 32;
	case BPF_RSH:
		return a >> b % 32;
	default:
		return -a;
	}
}

static u32 jump_length(const struct sock_filter *op, u32 a, u32 b)
{
	switch (BPF_OP(op->code)) {
	case BPF_JEQ:
		return a == b ? op->jt : op->jf;
	case BPF_JGT:
		return a > b ? op->jt : op->jf;
	case BPF_JGE:
		return a >= b ? op->jt : op->jf;
	case BPF_JSET:
		return a & b ? op->jt : op->jf;
	default:
		return op->k;
	}
}

static u32 run(const struct sock_filter *op, const struct seccomp_data *call)
{
	for (struct machine machine = { .call = call };; op++) {
		u32 b = BPF_SRC(op->code) == BPF_X ? machine.x : op->k;

		switch (BPF_CLASS(op->code)) {
		case BPF_LD:
			machine.a = load(&machine, op);
			break;
		case BPF_LDX:
			machine.x = load(&machine, op);
			break;
		case BPF_ST:
			machine.memory[op->k] = machine.a;
			break;
		case BPF_STX:
			machine.memory[op->k] = machine.x;
			break;
		case BPF_ALU:
			if (BPF_OP(op->code) == BPF_DIV && !b)
				return SECCOMP_RET_KILL_THREAD;
			machine.a = calculate(BPF_OP(op->code), machine.a, b);
			break;
		case BPF_JMP:
			op += jump_length(op, machine.a, b);
			break;
		case BPF_RET:
			return BPF_RVAL(op->code) == BPF_A ? machine.a : op->k;
		default:
			if (BPF_MISCOP(op->code) == BPF_TAX)
				machine.x = machine.a;
			else
				machine.a = machine.x;
		}
	}
}

u32 filters_run(const struct filters *filters, const struct seccomp_data *call)
{
	u32 harshest = SECCOMP_RET_ALLOW;

	for (u32 at = 0; at < filters->size; at += 1 + filters->code[at].k) {
		u32 action = run(&filters->code[at + 1], call) &
			     SECCOMP_RET_ACTION_FULL;

		if ((s32)action < (s32)harshest)
			harshest = action;
	}
	return harshest;
}
