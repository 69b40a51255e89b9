// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/targets/store.h"

TRACED static long cart_add(long sum, long price)
{
	OPAQUE(sum);
	return sum + price;
}

TRACED long cart_total(long items)
{
	long sum = 0;

	while (items--)
		sum = cart_add(sum, 10 + tax_of(10));
	return sum;
}
