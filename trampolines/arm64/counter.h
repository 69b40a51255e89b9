/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The counter that the trampolines stamp records with. */
#ifndef XTRACE_ARM64_COUNTER_H
#define XTRACE_ARM64_COUNTER_H

#include <linux/types.h>

/* The barriers keep the reading in order with the loads around it. */
static inline __u64 xtrace_read_counter(void)
{
	__u64 counter;

	asm volatile("dsb ld; isb; mrs %0, cntvct_el0; isb"
		     : "=r"(counter)
		     :
		     : "memory");
	return counter;
}

#endif
