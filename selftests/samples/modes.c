// SPDX-License-Identifier: GPL-2.0-only
/*
 * Calls between functions with sleds and without. On 32-bit ARM the latter are
 * Thumb code, and some exits of the former depend on a condition.
 */
#include "selftests/samples/sample.h"

KEPT long leaf(long n)
{
	OPAQUE(n);
	return n + 1;
}

UNTRACED KEPT long thumb_calls(long n)
{
	return leaf(n) * 2;
}

UNTRACED KEPT long thumb_jumps(long n)
{
	return leaf(n * 3);
}

KEPT long call_thumb(long n)
{
	return thumb_calls(n) + 100;
}

KEPT long jump_to_thumb(long n)
{
	return thumb_jumps(n + 1);
}

long (*volatile pointers[])(long) = { leaf, thumb_calls };

KEPT long jump_by_pointer(long n)
{
	return pointers[n & 1](n);
}

/* bxeq lr */
KEPT long return_if(long n)
{
	if (!n)
		return n;
	OPAQUE(n);
	return n * 5;
}

/* popmi {r11, pc} */
KEPT long pop_if(long n)
{
	n = leaf(n);
	if (n < 0)
		return n;
	n = leaf(n);
	OPAQUE(n);
	return n * 7;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(call_thumb),	  REQUEST(jump_to_thumb),
		REQUEST(jump_by_pointer), REQUEST(return_if),
		REQUEST(pop_if),	  {},
	};

	return serve(requests);
}
