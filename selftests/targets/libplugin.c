// SPDX-License-Identifier: GPL-2.0-only
/* Built twice: the two libraries differ only in one function's name. */
#include "selftests/targets/serve.h"

#ifndef PLUGIN
#define PLUGIN a
#endif

#define JOIN(a, b)   a##b
#define NAME(suffix) JOIN(plugin_, suffix)

TRACED static long NAME(PLUGIN)(long value)
{
	OPAQUE(value);
	return value + 3;
}

UNTRACED long plugin_calls(long count)
{
	for (long i = 0; i < count; i++)
		MUST(NAME(PLUGIN)(i) == i + 3);
	return count;
}
