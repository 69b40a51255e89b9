// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/targets/store.h"

TRACED static long tax_round(long hundredths)
{
	OPAQUE(hundredths);
	return (hundredths + 50) / 100;
}

__attribute__((noinline)) long tax_of(long price)
{
	return tax_round(price * 7);
}
