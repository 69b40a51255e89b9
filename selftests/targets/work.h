/* SPDX-License-Identifier: GPL-2.0-only */
/* The request "calls", for targets whose point lies elsewhere. */
#ifndef XTRACE_SELFTESTS_TARGETS_WORK_H
#define XTRACE_SELFTESTS_TARGETS_WORK_H

#include "selftests/targets/serve.h"

TRACED static long work(long value)
{
	OPAQUE(value);
	return value + 3;
}

UNTRACED static long calls(long count)
{
	for (long i = 0; i < count; i++)
		MUST(work(i) == i + 3);
	return count;
}

#endif
