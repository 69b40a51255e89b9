// SPDX-License-Identifier: GPL-2.0-only
/* The library that puppet loads. */
#include "selftests/targets/puppet.h"

TRACED static long witness(long value)
{
	OPAQUE(value);
	return value + 7;
}

UNTRACED long library_table(long unused)
{
	return tell_table(witness);
}

UNTRACED long library_calls(long count)
{
	for (long i = 0; i < count; i++)
		MUST(witness(i) == i + 7);
	return count;
}

UNTRACED long library_detoured(long unused)
{
	return tell_detoured();
}
