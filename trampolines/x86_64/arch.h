/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef XTRACE_ARCH_H
#define XTRACE_ARCH_H

#define XTRACE_ARENA_PAGE 4096
#define XTRACE_CODE_SIZE  4096
#define XTRACE_CODE_UNIT  1
#define XTRACE_JUMP_RANGE 0x7fff0000
#define XTRACE_SLED_MAX	  24
#define XTRACE_STUB_MAX	  32
#define XTRACE_STUB_ROW	  256

#define XTRACE_HAS_DETOURS    1
#define XTRACE_HAS_SITE_TABLE 1
#define XTRACE_HAS_PROBING    1

/* glibc's; the kernel finds it before each abort handler. */
#define XTRACE_RSEQ_SIGNATURE 0x53053053

#define XTRACE_ATOMIC_KNOWS_CPU 1
#define XTRACE_ATOMIC_WIDTH	16

/* Where musl, musl before 1.2.1 and glibc keep a thread's id. */
#define XTRACE_TID_OFFSETS { 0x30, 0x38, 0x2d0 }

#define XTRACE_INTEGER_ARGS    6
#define XTRACE_FLOAT_ARGS      8
#define XTRACE_INTEGER_RESULTS 2
#define XTRACE_FLOAT_RESULTS   2

#endif
