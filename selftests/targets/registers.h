/* SPDX-License-Identifier: GPL-2.0-only */
/* What registers.c and its assembly agree on. */
#ifndef XTRACE_SELFTESTS_TARGETS_REGISTERS_H
#define XTRACE_SELFTESTS_TARGETS_REGISTERS_H

/* The offsets in struct registers. */
#define AT_GENERAL 0
#define AT_FLAGS   128
#define AT_MXCSR   136
#define AT_MASKS   192
#define AT_X87	   256
#define AT_VECTORS 384

/* The widest vectors that the CPU has. */
#define WIDTH_XMM 0
#define WIDTH_YMM 1
#define WIDTH_ZMM 2

#endif
