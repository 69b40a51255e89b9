/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The counter that the trampolines stamp records with. */
#ifndef XTRACE_ARM_COUNTER_H
#define XTRACE_ARM_COUNTER_H

#include <linux/types.h>

/*
 * The barriers keep the reading in order with the loads around it. This raises
 * SIGILL without a generic timer, or where the kernel keeps that to itself.
 */
static inline __u64 xtrace_read_counter(void)
{
	__u32 low, high;

	asm volatile("dsb ish; isb; mrrc p15, 1, %0, %1, c14; isb"
		     : "=r"(low), "=r"(high)
		     :
		     : "memory");
	return (__u64)high << 32 | low;
}

#endif
