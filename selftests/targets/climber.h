/* SPDX-License-Identifier: GPL-2.0-only */
/* What climber.c and its test agree on. */
#ifndef XTRACE_SELFTESTS_TARGETS_CLIMBER_H
#define XTRACE_SELFTESTS_TARGETS_CLIMBER_H

#include <stdbool.h>

#define STEPS_PER_FLIGHT 1000
#define STEPS_PER_HOP	 97
#define REST_US		 2000

/* 0, 1 or 2, in no short cycle. */
static inline __attribute__((always_inline)) unsigned int
kind_of_step(long step)
{
	return ((unsigned int)step * 2654435761U >> 16) % 3;
}

#endif
