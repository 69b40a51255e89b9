/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Functions without sleds, whose detours selftests/lib/detoured.c writes by hand.
 * Each leaf adds DETOURED_ADDEND, and keeps the carry flag and its red zone live
 * across its entry's detour. The relay, which follows them, jumps to its second
 * argument.
 */
#ifndef XTRACE_SELFTESTS_TARGETS_DETOURED_H
#define XTRACE_SELFTESTS_TARGETS_DETOURED_H

/* More than the engine changes at once, on more than one page. */
#define NR_LEAVES	300
#define DETOURED_RELAY	NR_LEAVES
#define NR_DETOURED	(NR_LEAVES + 1)
#define DETOURED_SIZE	32UL
#define DETOURED_ADDEND 0x01020305

#if defined(__x86_64__)
#define LEAF_CODE                                                    \
	"push %rbx; mov %rdi, -8(%rsp); stc; mov $0x01020304, %ebx;" \
	"mov -8(%rsp), %rax; adc %rbx, %rax; pop %rbx;"              \
	".byte 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0; mov %eax, %ecx; ret;"
#define RELAY_CODE "mov $0, %eax; jmp *%rsi; nop; nop; nop;"
#elif defined(__aarch64__)
#define LEAF_CODE                                                     \
	"sub sp, sp, #16; str x0, [sp]; cmp x0, x0; mov x1, #0x0304;" \
	"movk x1, #0x0102, lsl #16; adc x0, x0, x1; add sp, sp, #16; ret;"
#define RELAY_CODE "mov x16, x1; br x16;"
#else
#define LEAF_CODE  ""
#define RELAY_CODE ""
#endif

#define DETOURED_TEXT(count) DETOURED_TEXT_(count)
#define DETOURED_TEXT_(count)                                          \
	".pushsection .text; .balign 64; detoured_text: .rept " #count \
	";" LEAF_CODE ".endr;" RELAY_CODE ".balign 64; .popsection"

#endif
