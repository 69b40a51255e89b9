// SPDX-License-Identifier: GPL-2.0-only
/*
 * What compilers make of common shapes of function. Each case_NAME takes a number
 * below 4 and a pointer to a counter, as the hand-written cases do.
 */
#include <stdlib.h>
#include <string.h>

/* The alignment gives islands even to builds that would have no padding. */
#define APART __attribute__((noinline, aligned(64), visibility("protected")))
#define CASE(name)                               \
	APART long case_##name(long n, long *p); \
	long case_##name(long n, long *p)

static __attribute__((noinline)) long add(long n, long *p)
{
	return *p += n + 1000;
}

static __attribute__((noinline, cold)) long complain(long n, long *p)
{
	return *p -= n + 2000;
}

static long (*volatile const handlers[])(long n, long *p) = { add, complain };

CASE(leaf)
{
	return n * 1000 + *p;
}

CASE(frame)
{
	long first = add(n, p);

	return first * add(first, p) + 1000;
}

CASE(tail_call)
{
	return add(n + 1000, p);
}

CASE(conditional_tail_call)
{
	return n ? add(n, p) : 1000;
}

CASE(indirect_tail_call)
{
	return handlers[n & 1](n, p);
}

CASE(library_tail_call)
{
	return strtol(&"1234"[n], NULL, 10);
}

CASE(cold_part)
{
	long sum = add(n, p);

	if (n == 2)
		return complain(sum, p) + complain(n, p);
	if (n == 9)
		abort();
	return sum * add(sum, p);
}

CASE(jump_table)
{
	switch (n + *p) {
	case 1:
		return add(n, p);
	case 2:
		return *p *= 3000;
	case 3:
		*p += 4000;
		break;
	case 4:
		*p ^= 5000;
		break;
	case 5:
		return 6000;
	case 6:
		return *p / 7000;
	}
	return n + 8000;
}

CASE(computed_goto)
{
	static const void *const labels[] = { &&twice, &&once, &&done, &&once };

	goto *labels[n];
twice:
	*p += 1000;
once:
	*p *= 3000;
done:
	return *p + 4000;
}

CASE(loop)
{
	do
		*(volatile long *)p += 1000;
	while (n--);
	return 2000;
}

CASE(variable_frame)
{
	long *words = alloca((n + 1) * sizeof(*words));

	memset(words, 0, (n + 1) * sizeof(*words));
	return add(*p, words + n) + 1000;
}

CASE(aligned_frame)
{
	long word __attribute__((aligned(128))) = n;

	return add(*p, &word) + word + 1000;
}
