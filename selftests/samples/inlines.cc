// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/samples/inlines.h"
#include "selftests/samples/sample.h"

KEPT long first(long n)
{
	return shared(n) + second(n);
}

int main()
{
	static const struct request requests[] = { REQUEST(first), {} };

	return serve(requests);
}
