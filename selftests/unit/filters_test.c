// SPDX-License-Identifier: GPL-2.0-only
/* Our reading of a seccomp filter must be the kernel's. */
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "ctl/backend/ptrace/filters.h"
#include "selftests/lib/harness.h"

#define NR_PROGRAMS 200
#define NR_CALLS    32
#define NR_RANDOM   24
#define NR_CELLS    2

/* Nothing else here makes this call, and it ignores its arguments. */
#define PROBE SYS_getppid

#define ARGUMENTS offsetof(struct seccomp_data, args)
#define PICK(...)                                                            \
	((const u16[]){ __VA_ARGS__ })[random() % ARRAY_SIZE(((const u16[]){ \
							  __VA_ARGS__ }))]
#define OP(code, k) ((struct sock_filter)BPF_STMT(code, k))

/* Small ones make comparisons go both ways. */
static u32 any_word(void)
{
	return random() % 2 ? (u32)random() % 4 : (u32)random() * 3;
}

static struct sock_filter any_op(u32 room)
{
	u16 source = PICK(BPF_K, BPF_X);

	switch (random() % 8) {
	case 0:
		return OP(BPF_LD | BPF_W | BPF_ABS,
			  ARGUMENTS + random() % 6 * 4);
	case 1:
		return OP(PICK(BPF_LD, BPF_LDX) |
				  PICK(BPF_IMM, BPF_MEM, BPF_LEN),
			  random() % NR_CELLS);
	case 2:
		return OP(PICK(BPF_ST, BPF_STX, BPF_MISC | BPF_TAX,
			       BPF_MISC | BPF_TXA, BPF_ALU | BPF_NEG),
			  random() % NR_CELLS);
	case 3:
		return OP(BPF_ALU | PICK(BPF_LSH, BPF_RSH, BPF_DIV),
			  1 + random() % 7);
	case 4:
		return OP(BPF_JMP | BPF_JA, random() % min(room, 2));
	case 5:
		return (struct sock_filter)BPF_JUMP(
			BPF_JMP | PICK(BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET) |
				source,
			any_word(), random() % min(room, 4),
			random() % min(room, 4));
	default:
		return OP(BPF_ALU |
				  PICK(BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND,
				       BPF_OR, BPF_XOR) |
				  source,
			  any_word());
	}
}

/* One bit of the result says whether the probe fails. */
static void add_any_program(struct filters *filters)
{
	const struct sock_filter head[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROBE, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_ST, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, ARGUMENTS),
		BPF_STMT(BPF_ST, 1),
	}, tail[] = {
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, BIT(random() % 8), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_LD | BPF_IMM, SECCOMP_RET_ERRNO | EDOM),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	u16 length = ARRAY_SIZE(head) + NR_RANDOM + ARRAY_SIZE(tail);
	struct sock_filter *header = &filters->code[filters->size];
	struct sock_filter *at = mempcpy(header + 1, head, sizeof(head));

	for (u32 room = NR_RANDOM; room; room--)
		*at++ = any_op(room);
	memcpy(at, tail, sizeof(tail));
	header->k = length;
	filters->size += 1 + length;
}

/* For a child. Returns how many calls failed, or -1 if we disagree. */
static int compare_with_kernel(struct filters *filters)
{
	int failures = 0;

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	for (u32 at = 0; at < filters->size; at += 1 + filters->code[at].k)
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			  &(struct sock_fprog){ filters->code[at].k,
						&filters->code[at + 1] }))
			return -1;
	for (int i = 0; i < NR_CALLS; i++) {
		unsigned long args[] = { any_word(), any_word(),
					 -1UL * any_word() };
		struct seccomp_data call = {
			.nr = PROBE, .args = { args[0], args[1], args[2] }
		};
		bool fails = syscall(PROBE, args[0], args[1], args[2]) < 0;

		if (filters_run(filters, &call) !=
		    (fails ? SECCOMP_RET_ERRNO : SECCOMP_RET_ALLOW))
			return -1;
		failures += fails;
	}
	return failures;
}

TEST(random_filters_give_the_kernels_verdict)
{
	int failures = 0, status;

	for (int seed = 1; seed <= NR_PROGRAMS; seed++) {
		static struct filters filters;
		pid_t child;

		filters.size = 0;
		srandom(seed);
		for (int left = 1 + seed % 2; left; left--)
			add_any_program(&filters);
		child = fork();
		if (!child)
			_exit(compare_with_kernel(&filters));
		ASSERT_EQ(child, waitpid(child, &status, 0));
		ASSERT_TRUE(WIFEXITED(status) &&
			    WEXITSTATUS(status) <= NR_CALLS)
		TH_LOG("with seed %d", seed);
		failures += WEXITSTATUS(status);
	}
	EXPECT_LT(NR_PROGRAMS * NR_CALLS / 8, failures);
	EXPECT_GT(NR_PROGRAMS * NR_CALLS * 7 / 8, failures);
}

TEST_HARNESS_MAIN
