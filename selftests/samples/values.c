// SPDX-License-Identifier: GPL-2.0-only
/* Arguments and results of every class that the calling conventions know. */
#include <stdbool.h>
#include <stdint.h>

#include "selftests/samples/sample.h"

struct mixed {
	int64_t id;
	double weight;
};

struct pair {
	int64_t low, high;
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

struct triple {
	float r, g, b;
};

struct box {
	struct point corners[2];
};

typedef float lanes __attribute__((vector_size(16)));

enum colour {
	RED,
	GREEN = 5,
};

/* Callers cannot know what is in here, so they pass everything. */
#define OPEN __attribute__((weak)) KEPT

OPEN int64_t integers(signed char a, unsigned short b, int c, uint64_t d,
		      bool e, char f, long spilled)
{
	return a + b + c + (int64_t)d + e + f + spilled;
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

/* On ARM32 the number skips a register, and the last float fills a hole. */
OPEN int64_t aligned(int a, int64_t b, float c, double d, float e)
{
	return b - a - (int)(c + d + e);
}

/* ARM spreads these over its floating-point registers. */
OPEN struct triple spread(struct triple colour, struct box box)
{
	return (struct triple){ colour.b, colour.g, (float)box.corners[1].y };
}

/* Only on AArch64 does the result's address not take the first register. */
OPEN struct big enlarge(int n)
{
	return (struct big){ { n } };
}

/* ARM32 passes even the named floats of this one in integer registers. */
OPEN double scaled(float by, double value, ...)
{
	return by * value;
}

/* Only half of the vector's register is recorded. */
OPEN int pick(lanes all, double after)
{
	return (int)(all[3] + after);
}

UNTRACED static long pass_all(long unused)
{
	int64_t sum = integers(-1, 65535, -70000, 1ULL << 63, true, 'x', 7);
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
	sum += aligned(1, -5000000000, 1.5F, 2.5, 4);
	sum += (long)spread((struct triple){ 1, 2, 3 },
			    (struct box){ { { 4, 5 }, { 6, 7 } } })
		       .b;
	sum += enlarge(9).words[0];
	sum += (long)scaled(0.5F, 0.2, 1);
	sum += pick((lanes){ 1, 2, 3, 4 }, 5);
	return (long)sum;
}

UNTRACED int main(void)
{
	static const struct request requests[] = { REQUEST(pass_all), {} };

	return serve(requests);
}
