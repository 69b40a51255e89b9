// SPDX-License-Identifier: GPL-2.0-only
/* Four functions called step(). A round calls them 1, 2, 3 and 4 times. */
#include "selftests/targets/serve.h"
#include "selftests/targets/twins/twin.h"

static volatile int steps;

TRACED void step(void)
{
	steps++;
}

static long round_of_steps(long unused)
{
	step();
	first_part();
	second_part();
	library_part();
	return 0;
}

int main(void)
{
	return serve((struct request[]){ REQUEST(round_of_steps), {} });
}
