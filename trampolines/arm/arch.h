/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef XTRACE_ARCH_H
#define XTRACE_ARCH_H

#define XTRACE_ARENA_PAGE 4096
#define XTRACE_CODE_SIZE  2048
#define XTRACE_CODE_UNIT  4
#define XTRACE_JUMP_RANGE 0x1ff0000
#define XTRACE_SLED_MAX	  32
#define XTRACE_STUB_MAX	  28
#define XTRACE_STUB_ROW	  4

#define XTRACE_HAS_DETOURS    0
#define XTRACE_HAS_SITE_TABLE 0
#define XTRACE_HAS_PROBING    0

/* glibc's; the kernel finds it before each abort handler. */
#define XTRACE_RSEQ_SIGNATURE 0xe7f5def3

/* Only rseq tells a thread its CPU without a system call. */
#define XTRACE_ATOMIC_KNOWS_CPU 0
#define XTRACE_ATOMIC_WIDTH	8

#define XTRACE_INTEGER_ARGS    4
#define XTRACE_FLOAT_ARGS      8
#define XTRACE_INTEGER_RESULTS 2
#define XTRACE_FLOAT_RESULTS   4

#endif
