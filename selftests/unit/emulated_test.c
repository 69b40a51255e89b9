// SPDX-License-Identifier: GPL-2.0-only
/* Which instructions make a cheap uprobe. */
#include "selftests/lib/harness.h"
#include "uprobe.h"

static const struct {
	const char *name;
	__u32 first_word;
	bool is_emulated;
} instructions[] = {
#if defined(__x86_64__)
	{ "push %rbp", 0x55, true },
	{ "push %r15", 0x5741, true },
	{ "jmp", 0xe9, true },
	{ "je, near", 0x840f, true },
	{ "jne, short", 0x75, true },
	{ "pop %r15", 0x5f41, false },
	{ "ret", 0xc3, false },
	{ "endbr64", 0xfa1e0ff3, false },
	{ "sub $8, %rsp", 0x08ec8348, false },
#elif defined(__aarch64__)
	{ "b", 0x14000001, true },
	{ "b.eq", 0x54000020, true },
	{ "cbz x0", 0xb4000020, true },
	{ "ret", 0xd65f03c0, true },
	{ "adrp x0", 0x90000000, true },
	{ "paciasp", 0xd503233f, false },
	{ "sub sp, sp, #16", 0xd10043ff, false },
#else
	{ "bx lr", 0xe12fff1e, false },
#endif
};

TEST(only_what_the_kernel_emulates_is_cheap)
{
	for (size_t i = 0; i < ARRAY_SIZE(instructions); i++) {
		EXPECT_EQ(instructions[i].is_emulated,
			  uprobe_is_emulated(instructions[i].first_word))
		TH_LOG("%s", instructions[i].name);
	}
}

TEST_HARNESS_MAIN
