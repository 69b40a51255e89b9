// SPDX-License-Identifier: GPL-2.0-only
/* Two functions of the same code, which a linker can fold into one. */
#include "selftests/samples/sample.h"

static volatile long total;

#define ADDER(name)                          \
	KEPT long name(long n)               \
	{                                    \
		total += n;                  \
		return total * 1000003 + 77; \
	}

ADDER(add)
ADDER(deposit)

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(add),
		REQUEST(deposit),
		{},
	};

	return serve(requests);
}
