// SPDX-License-Identifier: GPL-2.0-only
/* A plugin that sums one section of its code before each use. */
#include "selftests/targets/work.h"

extern const unsigned char __start_checked[], __stop_checked[]; /* NOLINT */

static unsigned int first_sum;

TRACED __attribute__((section("checked"))) static long guarded_work(long value)
{
	OPAQUE(value);
	return value + 1000;
}

static unsigned int checksum(void)
{
	unsigned int sum = 0;

	for (const unsigned char *at = __start_checked; at < __stop_checked;
	     at++)
		sum = sum * 31 + *at;
	return sum;
}

__attribute__((constructor)) static void take_first_sum(void)
{
	first_sum = checksum();
}

long plugin_calls(long count)
{
	MUST(checksum() == first_sum && guarded_work(count) == count + 1000);
	return calls(count);
}
