// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/samples/sample.h"

#define CROWD_SIZE 100000

/* Each function's distance from here. */
extern const int crowd[CROWD_SIZE];

/* Calls every @step-th function, back from the last, and counts them. */
UNTRACED static long call_every(long step)
{
	long count = 0;

	for (long i = CROWD_SIZE - 1; i >= 0; i -= step)
		count = ((long (*)(long))((char *)crowd + crowd[i]))(count);
	return count;
}

UNTRACED int main(void)
{
	static const struct request requests[] = { REQUEST(call_every), {} };

	return serve(requests);
}
