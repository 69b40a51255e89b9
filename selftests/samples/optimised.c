// SPDX-License-Identifier: GPL-2.0-only
/* Functions whose values an optimiser drops, moves or never passes. */
#include "selftests/samples/sample.h"

#define VISIBLE __attribute__((noinline))

struct two_floats {
	float x, y;
};

struct two_longs {
	long unread, read;
};

static volatile long sink;

static VISIBLE void shifted(long dropped, long kept)
{
	sink = kept;
}

static VISIBLE void promoted(const long *pointer, long after)
{
	sink = *pointer + after;
}

static VISIBLE void overwritten(long first, long second)
{
	second = first;
	sink = second;
}

static VISIBLE long ignored(long n)
{
	sink = n;
	return n + 1;
}

VISIBLE void unread(long n, struct two_floats floats, struct two_longs longs)
{
	sink = longs.read;
}

UNTRACED static long pass_all(long n)
{
	long pointed_at = n + 3;

	shifted(n + 1, n + 2);
	promoted(&pointed_at, n + 4);
	overwritten(n + 9, n + 10);
	ignored(n + 5);
	unread(n + 6, (struct two_floats){ 1.5F, 2.5F },
	       (struct two_longs){ n + 7, n + 8 });
	return sink;
}

UNTRACED int main(void)
{
	static const struct request requests[] = { REQUEST(pass_all), {} };

	return serve(requests);
}
