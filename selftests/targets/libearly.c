// SPDX-License-Identifier: GPL-2.0-only
/* A start-up library, whose constructor is the first code with sleds to run. */
#include "selftests/targets/serve.h"

static volatile long nr_calls;

TRACED __attribute__((constructor)) static void library_constructor(void)
{
	nr_calls++;
}

UNTRACED long early_calls(void)
{
	return nr_calls;
}
