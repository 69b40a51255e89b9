// SPDX-License-Identifier: GPL-2.0-only
/* GNU C's nested functions, whose entry sled runs with r10 pushed. */
#include "selftests/samples/sample.h"

KEPT long outer(long n)
{
#ifndef __clang__
	KEPT long inner(long step)
	{
		return n += step;
	}

	inner(10);
	inner(200);
#endif
	return n;
}

UNTRACED int main(void)
{
	static const struct request requests[] = { REQUEST(outer), {} };

	return serve(requests);
}
