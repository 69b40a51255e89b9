// SPDX-License-Identifier: GPL-2.0-only
/* Its first function is the repeated one, so GCC 12's table loses this file. */
#include "selftests/samples/inlines.h"

long second(long n)
{
	return shared(n) * 2;
}
