/* SPDX-License-Identifier: GPL-2.0-only */
/* What lets one source serve every compiler. */
#ifndef XTRACE_SELFTESTS_SAMPLES_SAMPLE_H
#define XTRACE_SELFTESTS_SAMPLES_SAMPLE_H

/* A function that is called as it is written, and may end in a tail call. */
#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT		      __attribute__((noipa))
#define xray_never_instrument no_instrument_function
#endif

#include "selftests/targets/serve.h"

/* Has a value read, without any code. */
#define USE(value) asm volatile("" : : "g"(value) : "memory")

#endif
