/* SPDX-License-Identifier: GPL-2.0-only */
/* A function of which two files each have a copy, and the linker keeps one. */
#ifndef XTRACE_SELFTESTS_SAMPLES_INLINES_H
#define XTRACE_SELFTESTS_SAMPLES_INLINES_H

__attribute__((noinline)) inline long shared(long n)
{
	asm volatile("" : "+r"(n));
	return n + 1;
}

long second(long n);

#endif
