/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The counter that the trampolines stamp records with. */
#ifndef XTRACE_X86_64_COUNTER_H
#define XTRACE_X86_64_COUNTER_H

#include <linux/types.h>

/* The fences keep the reading in order with the loads around it. */
static inline __u64 xtrace_read_counter(void)
{
	__u32 low, high;

	asm volatile("lfence; rdtsc; lfence"
		     : "=a"(low), "=d"(high)
		     :
		     : "memory");
	return (__u64)high << 32 | low;
}

#endif
