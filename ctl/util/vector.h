/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Vectors of four words, for the few loops that handle every event. Each has a plain
 * twin for other machines, and is called only if cpu_has_avx2().
 */
#ifndef XTRACE_UTIL_VECTOR_H
#define XTRACE_UTIL_VECTOR_H

#include "ctl/util/base.h"

#ifdef __x86_64__
#include <immintrin.h>

#define __avx2 __attribute__((target("avx2,bmi2,lzcnt")))
/* No CPU has these two without lzcnt. */
#define cpu_has_avx2() \
	(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))

typedef u64 u64x4 __attribute__((vector_size(32)));
typedef s64 s64x4 __attribute__((vector_size(32)));
typedef u32 u32x8 __attribute__((vector_size(32)));

static inline __avx2 u64x4 load4(const void *from)
{
	return (u64x4)_mm256_loadu_si256(from);
}

static inline __avx2 void store4(void *to, u64x4 words)
{
	_mm256_storeu_si256(to, (__m256i)words);
}

/* Whether any bit of @mask is set in @words. */
static inline __avx2 bool has_any(u64x4 words, u64x4 mask)
{
	return !_mm256_testz_si256((__m256i)words, (__m256i)mask);
}

/* The top bit of each word. */
static inline __avx2 u32 sign_bits(u64x4 words)
{
	return _mm256_movemask_pd((__m256d)words);
}

/* These two take the low half of each word. */
static inline __avx2 u64x4 multiply_halves(u64x4 a, u64x4 b)
{
	return (u64x4)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

static inline __avx2 u64x4 greater_half(u64x4 a, u64x4 b)
{
	return (u64x4)_mm256_max_epu32((__m256i)a, (__m256i)b);
}
#endif

#endif
