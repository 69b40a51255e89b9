// SPDX-License-Identifier: GPL-2.0-only
/* Every way in which a C function is entered and left. */
#include <stdarg.h>

#include "selftests/samples/sample.h"

KEPT long leaf(long n)
{
	OPAQUE(n);
	return n + 1;
}

KEPT long twice(long n)
{
	return leaf(leaf(n)) * 2;
}

KEPT long direct(long n)
{
	return leaf(n * 3);
}

/* At -Os, clang 14 makes this a conditional jump after the sled. */
KEPT long conditional(long n)
{
	if (n)
		return leaf(n);
	return 7;
}

/* Takes al, too: it counts the floating-point arguments. */
KEPT long weigh(long a, long b, long c, long d, long e, long f, ...)
{
	long sum = a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f;
	va_list rest;

	va_start(rest, f);
	sum += (long)va_arg(rest, double);
	va_end(rest);
	return sum;
}

long (*volatile weigher)(long, long, long, long, long, long, ...) = weigh;

/* Only r10 and r11 are left to jump through. */
KEPT long indirect(long n)
{
	return weigher(n, n + 1, n + 2, n + 3, n + 4, n + 5, 1000.0);
}

/* Its jump table looks like an indirect tail call, and is none. */
KEPT long choose(long n)
{
	long value = n;

	OPAQUE(value);
	switch (n) {
	case 0:
		return leaf(value) + 10;
	case 1:
		return value * 20;
	case 2:
		return value << 5;
	case 3:
		return value ^ 40;
	case 4:
		return value - 50;
	default:
		return -1;
	}
}

KEPT long descend(long n)
{
	long below = n ? descend(n - 1) : 0;

	OPAQUE(below);
	return below + n;
}

/* Its callee has no sleds. */
KEPT long outward(long n)
{
	return strtol(n ? "41" : "0", NULL, 10);
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(twice),	      REQUEST(direct),
		REQUEST(conditional), REQUEST(indirect),
		REQUEST(choose),      REQUEST(descend),
		REQUEST(outward),     {},
	};

	return serve(requests);
}
