// SPDX-License-Identifier: GPL-2.0-only
/* A program that sums all its own code. */
#include "selftests/targets/work.h"

extern const unsigned char __executable_start[], etext[]; /* NOLINT */

static long checksum(long unused)
{
	unsigned int sum = 0;

	for (const unsigned char *at = __executable_start; at < etext; at++)
		sum = sum * 31 + *at;
	return sum;
}

int main(void)
{
	return serve((const struct request[]){
		REQUEST(calls), REQUEST(checksum), {} });
}
