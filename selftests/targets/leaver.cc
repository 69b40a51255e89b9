// SPDX-License-Identifier: GPL-2.0-only
/* Functions without sleds that are left in every way there is. */
#include <limits.h>
#include <ucontext.h>

#include "selftests/targets/serve.h"

#define BARE extern "C" UNTRACED __attribute__((noinline))

extern "C" {
typedef long test_fn(long left, long right);
/* One for each conditional jump, up to a null. Each jumps to bare_taken(). */
extern test_fn *const conditional_jumpers[];
long bare_taken(void);
long cramped(long value);
long bare_nothing(long value);
long bare_loop(long count);
/* It jumps to @where, which may be this place of its own. */
long bare_dispatch(long where);
extern const long inside_dispatch;
long bare_by_register(long (*callee)(void));
long bare_by_table(long (*const *table)(void), long index);
}

#define FUNCTION(name, code)                                                \
	".globl " name "\n.type " name ", %function\n" name ":\n"           \
	".cfi_startproc\n" code "\n.cfi_endproc\n.size " name ", . - " name \
	"\n"
#define JUMPER(name, code)              \
	FUNCTION("bare_if_" name, code) \
	".pushsection .data\n.dc.a bare_if_" name "\n.popsection\n"
#define INSIDE \
	".pushsection .data.inside; .balign 8; inside_dispatch: .dc.a 1f; .popsection; 1: "

/* clang-format off */
asm(".pushsection .data\n.balign 8\nconditional_jumpers:\n.popsection\n"
    ".pushsection .text\n"
#if defined(__x86_64__)
    ".irp cc, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g\n"
    JUMPER("\\cc", "cmp %rsi, %rdi; j\\cc bare_taken; xor %eax, %eax; ret")
    ".endr\n"
    FUNCTION("bare_taken", "mov $1, %eax; ret")
    FUNCTION("bare_nothing", "ret")
    FUNCTION("bare_loop", "1: dec %rdi; jnz 1b; mov $7, %eax; ret")
    FUNCTION("bare_dispatch", "jmp *%rdi; " INSIDE "mov $5, %eax; ret")
    FUNCTION("bare_by_register", "mov %rdi, %r11; jmp *%r11")
    FUNCTION("bare_by_table", "lea 8(%rdi), %r8; mov %rsi, %r9; jmp *-8(%r8,%r9,8)")
    /* Its instructions are short, and no padding is near, so no detour fits. */
    FUNCTION("wall_before", ".rept 70; inc %eax; .endr; ret")
    FUNCTION("cramped", "mov %edi, %eax; inc %eax; ret")
    FUNCTION("also_cramped", "mov %edi, %eax; dec %eax; ret")
    FUNCTION("wall_after", ".rept 70; inc %eax; .endr; ret")
#elif defined(__aarch64__)
    ".irp cc, eq, ne, hs, lo, mi, pl, vs, vc, hi, ls, ge, lt, gt, le\n"
    JUMPER("\\cc", "cmp x0, x1; b.\\cc bare_taken; mov x0, 0; ret")
    ".endr\n"
    JUMPER("cbz", "cbz w1, bare_taken; mov x0, 0; ret")
    JUMPER("cbnz", "cbnz x1, bare_taken; mov x0, 0; ret")
    JUMPER("tbz", "tbz x0, 63, bare_taken; mov x0, 0; ret")
    JUMPER("tbnz", "tbnz w1, 1, bare_taken; mov x0, 0; ret")
    FUNCTION("bare_taken", "mov x0, 1; ret")
    FUNCTION("bare_nothing", "ret")
    FUNCTION("bare_loop", "1: subs x0, x0, 1; b.ne 1b; mov x0, 7; ret")
    FUNCTION("bare_dispatch", "mov x16, x0; br x16; " INSIDE "mov x0, 5; ret")
    FUNCTION("bare_by_register", "mov x17, x0; br x17")
    FUNCTION("bare_by_table", "ldr x16, [x0, x1, lsl 3]; br x16")
#endif
    ".popsection\n.pushsection .data\n.dc.a 0\n.popsection");
/* clang-format on */

/* Returns how many of its 25 calls jump, or -1 past the last. */
UNTRACED static long try_jumper(long index)
{
	static const long values[] = { LONG_MIN, -1, 0, 3, LONG_MAX };
	long taken = 0;

	if (!conditional_jumpers[index])
		return -1;
	for (long left : values)
		for (long right : values)
			taken += conditional_jumpers[index](left, right);
	return taken;
}

BARE long bare_through_plt(void)
{
	__attribute__((musttail)) return random();
}

BARE long bare_jumps(long unused)
{
	long sum = 0;

#ifndef __arm__
	static long (*const table[])(void) = { nullptr, nullptr, bare_taken };

	bare_nothing(0);
	sum += bare_loop(3);
	sum += bare_dispatch(inside_dispatch);
	sum += bare_dispatch((long)bare_taken);
	sum += bare_by_register(bare_taken);
	sum += bare_by_table(table, 2);
#endif
	bare_through_plt();
	OPAQUE(sum);
	return sum;
}

BARE long bare_thrower(long value)
{
	if (value % 2)
		throw value;
	return value;
}

BARE long bare_passer(long value)
{
	value = bare_thrower(value);
	OPAQUE(value);
	return value;
}

/* Returns how many of @count calls threw. */
BARE long bare_catcher(long count)
{
	long caught = 0;

	while (count--) {
		try {
			bare_passer(count);
		} catch (long) {
			caught++;
		}
	}
	return caught;
}

static ucontext_t scheduler, fibers[2];

BARE long bare_yield(long id)
{
	MUST(!swapcontext(&fibers[id], &scheduler));
	return id + 40;
}

/* Two calls of bare_yield() overlap, and the first is the first to return. */
BARE long bare_interleave(long unused)
{
	static char stacks[2][1 << 16];

	for (long id = 0; id < 2; id++) {
		getcontext(&fibers[id]);
		fibers[id].uc_stack.ss_sp = stacks[id];
		fibers[id].uc_stack.ss_size = sizeof(stacks[id]);
		fibers[id].uc_link = &scheduler;
		makecontext(&fibers[id], (void (*)())bare_yield, 1, id);
	}
	for (long turn = 0; turn < 4; turn++)
		MUST(!swapcontext(&scheduler, &fibers[turn % 2]));
	return 2;
}

#ifdef __x86_64__
TRACED static long call_cramped(long count)
{
	long value = 0;

	while (count--)
		value = cramped(value);
	return value;
}
#endif

UNTRACED int main()
{
	static const struct request requests[] = {
#ifdef __x86_64__
		REQUEST(call_cramped),
#endif
		REQUEST(try_jumper),
		REQUEST(bare_jumps),
		REQUEST(bare_catcher),
		REQUEST(bare_interleave),
		{},
	};

	return serve(requests);
}
