/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The assembler's side of word_sled.h. */
#include "trampolines/word_sled.h"

/* A 64-bit field that holds \place's address, once the code is in an arena. */
.macro ARENA_ADDRESS place:vararg
99:	.long	\place - .Lcode, 0
	.subsection 1
	.short	99b - .Lcode
	.subsection 0
.endm
