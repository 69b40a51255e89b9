/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's short types and everyday macros, for user space. */
#ifndef XTRACE_UTIL_BASE_H
#define XTRACE_UTIL_BASE_H

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

#define NSEC_PER_USEC UINT64_C(1000)
#define NSEC_PER_MSEC UINT64_C(1000000)
#define NSEC_PER_SEC  UINT64_C(1000000000)

/* The kernel keeps this much of a process's name. */
#define COMM_LENGTH 15

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n)		  (1U << (n))
#define container_of(ptr, type, member) \
	((type *)((char *)(ptr) - offsetof(type, member)))
#define likely(x)	    __builtin_expect(!!(x), 1)
#define unlikely(x)	    __builtin_expect(!!(x), 0)
#define __printf(fmt, args) __attribute__((format(printf, fmt, args)))

/* These evaluate their arguments twice. */
#define min(a, b)	    ((a) < (b) ? (a) : (b))
#define max(a, b)	    ((a) > (b) ? (a) : (b))
#define round_down(x, step) ((x) / (step) * (step))
#define round_up(x, step)   round_down((x) + (step) - 1, step)

/* For qsort() callbacks, where a subtraction could overflow. */
#define cmp_int(a, b) (((a) > (b)) - ((a) < (b)))

#endif
