// SPDX-License-Identifier: GPL-2.0-only
/* Arguments and results of every class that the System V ABI knows. */
#include <stdbool.h>

#include "selftests/samples/sample.h"

struct mixed {
	long id;
	double weight;
};

struct pair {
	long low, high;
};

struct point {
	double x, y;
};

struct packed {
	float u, v;
	int count;
	char tag[2];
};

struct flags {
	unsigned int ready : 1;
	int level : 5;
};

struct big {
	long words[4];
};

enum colour {
	RED,
	GREEN = 5,
};

/* Callers cannot know what is in here, so they pass everything. */
#define OPEN __attribute__((weak)) KEPT

OPEN long integers(signed char a, unsigned short b, int c, unsigned long d,
		   bool e, char f, long spilled)
{
	return a + b + c + (long)d + e + f + spilled;
}

OPEN float floats(double a, float b, double c, double d, double e, double f,
		  double g, float h, double spilled)
{
	return (float)(a + b + c + d + e + f + g + h + spilled);
}

OPEN struct mixed split(int before, struct mixed item, float after)
{
	return (struct mixed){ item.id + before, item.weight + after };
}

OPEN struct pair swap(struct pair pair)
{
	return (struct pair){ pair.high, pair.low };
}

OPEN struct point mirror(struct point at)
{
	return (struct point){ at.y, -at.x };
}

OPEN int small(struct packed packed, struct flags flags)
{
	return (int)(packed.u + packed.v) + packed.count + packed.tag[0] +
	       packed.tag[1] + flags.ready + flags.level;
}

/* The pair does not fit what is left, and the last argument does. */
OPEN long crowded(long a, long b, long c, long d, long e, struct pair pair,
		  long last)
{
	return a + b + c + d + e + pair.low + pair.high + last;
}

OPEN long in_memory(struct big big, long double wide, int after)
{
	return big.words[3] + (long)wide + after;
}

OPEN enum colour paint(enum colour colour, const void *where)
{
	return where ? RED : colour;
}

OPEN void variadic(int count, ...)
{
	USE(count);
}

UNTRACED static long pass_all(long unused)
{
	long sum = integers(-1, 65535, -70000, 1ULL << 63, true, 'x', 7);
	const void *where = (void *)0x1234;
	enum colour colour = GREEN;

	sum += (long)floats(0.5, 0.1F, 3, 4, 5, 6, -7, 8.25F, 9);
	sum += split(1, (struct mixed){ 42, 2.5 }, 0.25F).id;
	sum += swap((struct pair){ 1, -2 }).low;
	sum += (long)mirror((struct point){ 1.5, 2 }).x;
	sum += small((struct packed){ 1.5F, 2.5F, 3, { 'o', 'k' } },
		     (struct flags){ 1, -3 });
	sum += crowded(1, 2, 3, 4, 5, (struct pair){ 6, 7 }, 8);
	sum += in_memory((struct big){ { 1, 2, 3, 4 } }, 5, 6);
	OPAQUE(where);
	OPAQUE(colour);
	sum += paint(colour, where);
	variadic(2, 3, 4.0);
	return sum;
}

UNTRACED int main(void)
{
	static const struct request requests[] = { REQUEST(pass_all), {} };

	return serve(requests);
}
