// SPDX-License-Identifier: GPL-2.0-only
/* Makes a known number of calls into the C library. */
#include "selftests/targets/work.h"

static long copy_and_free(long count)
{
	static const char text[] = "a text of some length";

	for (long i = 0; i < count; i++) {
		char *copy = malloc(sizeof(text));

		memcpy(copy, text, sizeof(text));
		MUST(!strcmp(copy, text));
		free(copy);
	}
	return count;
}

int main(void)
{
	return serve((const struct request[]){
		REQUEST(calls), REQUEST(copy_and_free), {} });
}
