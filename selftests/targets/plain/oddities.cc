// SPDX-License-Identifier: GPL-2.0-only
/* Code whose shape could mislead a planner, and handlers that look at faults. */
#include <signal.h>
#include <sys/mman.h>

#include "selftests/targets/serve.h"

#define JUMPING	 __attribute__((noinline))
#define PAGE	 65536
#define NR_STEPS 4

typedef long weigher(long, long, long, long, long, long);

static long *guarded_page;
static volatile bool handler_throws;
static volatile long nr_faults;

extern "C" {

TRACED long callee(long value)
{
	OPAQUE(value);
	return value + 1000;
}

JUMPING long if_odd(long value)
{
	if (value & 1)
		return callee(value);
	return value + 2000;
}

TRACED long weigh(long a, long b, long c, long d, long e, long f)
{
	return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f;
}

weigher *chosen_weigher = weigh;

JUMPING long through_pointer(long a, long b, long c, long d, long e, long f)
{
	return chosen_weigher(a + 1000, b, c, d, e, f);
}

#define DISPATCH()                     \
	do {                           \
		next = table[*code++]; \
		OPAQUE(next);          \
		goto *next;            \
	} while (0)

/* It has no frame, so each dispatch looks like an indirect tail call. */
JUMPING long interpret(const unsigned char *code, long value)
{
	static void *const table[] = { &&add, &&multiply, &&stop };
	void *next;

	DISPATCH();
add:
	value += 1000;
	DISPATCH();
multiply:
	value *= 1000;
	DISPATCH();
stop:
	return value + 7000;
}

/* Its locals are below the stack pointer on x86-64. */
JUMPING long in_red_zone(long value)
{
	volatile long locals[15];

	locals[0] = value;
	locals[14] = ~value;
	return locals[0] - locals[14];
}

/* A patch would fit over the load, but the fault must stay where it is. */
JUMPING long load(const long *page)
{
	return page[1000];
}

/* With room for detours on both sides of it. */
JUMPING long load_and_add(const long *page)
{
	long before = 100000, value;

	OPAQUE(before);
	value = *(const volatile long *)&page[1000];
	OPAQUE(value);
	return value + before + 200000;
}

long look_up(long index);
long own_pid(long unused);
}

/*
 * A function whose only room for a detour is its first instruction, and one that
 * has none. Then one with a table inside it and
 * another after it, which read as padding and returns.
 */
asm(".pushsection .text\n"
    ".balign 16\n"
#ifdef __x86_64__
    ".type own_pid, %function\n"
    "own_pid: .cfi_startproc\n"
    "	mov	$39, %eax\n"
    "	syscall\n"
    "	ret\n"
    "	.cfi_endproc\n"
    ".size own_pid, . - own_pid\n"
    ".balign 16\n"
    ".type cramped, %function\n"
    "cramped: .cfi_startproc\n"
    "	call	callee\n"
    "	ret\n"
    "	.cfi_endproc\n"
    ".size cramped, . - cramped\n"
#endif
    ".type look_up, %function\n"
    "look_up: .cfi_startproc\n"
#ifdef __x86_64__
    "	lea	1f(%rip), %rax\n"
    "	mov	(%rax, %rdi, 4), %eax\n"
    "	ret\n"
    "1:	.long	0x90909090, 0x90909090, 0xc3909090, 0x90909090\n"
    "	.cfi_endproc\n"
    "	.long	0x90909090, 0x90909090, 0xcccccccc, 0xcccccccc\n"
#define TABLE_SUM (5 * 0x90909090L + 0xc3909090L + 2 * 0xccccccccL)
#else
    "	adr	x1, 1f\n"
    "	ldr	w0, [x1, x0, lsl #2]\n"
    "	ret\n"
    "1:	.long	0xd503201f, 0xd503201f, 0xd65f03c0, 0xd503201f\n"
    "	.cfi_endproc\n"
    "	.long	0xd503201f, 0xd503201f, 0xd503201f, 0xd503201f\n"
#define TABLE_SUM (7 * 0xd503201fL + 0xd65f03c0L)
#endif
    ".size look_up, . - look_up\n"
    ".popsection");

static long tail_calls(long count)
{
	for (long i = 0; i < count; i++) {
		MUST(if_odd(i) == i + (i & 1 ? 1000 : 2000));
		MUST(through_pointer(i, i + 1, i + 2, i + 3, i + 4, i + 5) ==
		     21 * i + 1070);
	}
	return count;
}

static long leaves(long count)
{
	static unsigned char code[NR_STEPS] = { 0, 1, 0, 2 };
	unsigned char *start = code;

	OPAQUE(start);
	for (long i = 0; i < count; i++) {
		MUST(interpret(start, i) == (i + 1000) * 1000 + 8000);
		MUST(in_red_zone(i) == 2 * i + 1);
	}
	return count;
}

static long read_tables(long unused)
{
	long sum = 0;

	for (long i = 0; i < 8; i++)
		sum += look_up(i);
	return sum == TABLE_SUM;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	const mcontext_t *at = &static_cast<ucontext_t *>(context)->uc_mcontext;
#ifdef __x86_64__
	unsigned long pc = at->gregs[REG_RIP];
#else
	unsigned long pc = at->pc;
#endif

	/* As a runtime would that tells its own faults by their address. */
	MUST(pc - (unsigned long)load < 64 ||
	     pc - (unsigned long)load_and_add < 64);
	MUST(info->si_addr == &guarded_page[1000]);
	nr_faults++;
	if (handler_throws)
		throw 1;
	MUST(!mprotect(guarded_page, PAGE, PROT_READ));
}

/* Returns what it reads, or -1. The pointer hides that @reader cannot throw. */
static long try_to_read(long (*volatile reader)(const long *))
{
	MUST(!mprotect(guarded_page, PAGE, PROT_NONE));
	try {
		return reader(guarded_page);
	} catch (int) {
		return -1;
	}
}

static long faults(long count)
{
	for (long i = nr_faults = 0; i < count; i++) {
		handler_throws = i & 1;
		MUST(try_to_read(load) == (handler_throws ? -1 : 0));
		MUST(try_to_read(load_and_add) ==
		     (handler_throws ? -1 : 300000));
	}
	return nr_faults;
}

int main()
{
	static const struct request requests[] = {
#ifdef __x86_64__
		REQUEST(own_pid),
#endif
		REQUEST(tail_calls),
		REQUEST(leaves),
		REQUEST(read_tables),
		REQUEST(faults),
		{},
	};
	struct sigaction action = {};

	action.sa_sigaction = on_fault;
	action.sa_flags = SA_SIGINFO | SA_NODEFER;
	guarded_page = static_cast<long *>(mmap(
		nullptr, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	MUST(guarded_page != MAP_FAILED &&
	     !sigaction(SIGSEGV, &action, nullptr));
	return serve(requests);
}
