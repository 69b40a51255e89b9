// SPDX-License-Identifier: GPL-2.0-only
/* Checks that calls of traced functions change no register. */
#include <complex.h>
#include <errno.h>
#include <stdarg.h>

#if defined(__x86_64__)
#include "selftests/targets/registers-x86_64.h"
#elif defined(__aarch64__)
#include "selftests/targets/registers-arm64.h"
#else
#include "selftests/targets/registers-arm.h"
#endif

#define ROUNDS 128

typedef void probe_t(void);
probe_t probe_return, probe_logged, probe_tail, probe_indirect,
	probe_conditional;
void call_with(const struct registers *in, struct registers *out,
	       probe_t *probe, long misalignment);

UNTRACED static void check_probe(probe_t *probe, const struct registers *in,
				 long misalignment)
{
	struct registers out;

	memset(&out, 0, sizeof(out));
	errno = EDOM;
	call_with(in, &out, probe, misalignment);
	MUST(errno == EDOM);
	compare(in, &out);
}

/* Returns how often each probe ran: with every set of flags, on two stacks. */
UNTRACED static long probes(long unused)
{
	static probe_t *const all[] = { probe_return, probe_logged, probe_tail,
					probe_indirect, probe_conditional };
	struct registers in;
	int round;

	for (round = 0; round < ROUNDS; round++) {
		memset(&in, 0, sizeof(in));
		invent(&in, round);
		for (size_t i = 0; i < sizeof(all) / sizeof(all[0]); i++)
			check_probe(all[i], &in,
				    round % 2 ? STACK_MISALIGNMENT : 0);
	}
	return round;
}

/* What compilers really leave in registers. */

struct two_integers {
	long a, b;
};

struct two_doubles {
	double a, b;
};

struct one_of_each {
	long a;
	double b;
};

struct in_memory {
	long a[4];
};

TRACED struct two_integers return_integers(long value)
{
	OPAQUE(value);
	return (struct two_integers){ value, ~value };
}

TRACED struct two_doubles return_doubles(long value)
{
	OPAQUE(value);
	return (struct two_doubles){ value + 0.5, value + 0.25 };
}

TRACED struct one_of_each return_both(long value)
{
	OPAQUE(value);
	return (struct one_of_each){ value, value + 0.5 };
}

TRACED struct in_memory return_in_memory(long value)
{
	OPAQUE(value);
	return (struct in_memory){ { value, 1, 2, ~value } };
}

TRACED long double complex return_long_doubles(long value)
{
	OPAQUE(value);
	return __builtin_complex(value + 0.5L, value + 0.25L);
}

/* On x86-64, al counts the vector registers. */
TRACED double add_varargs(int count, ...)
{
	double sum = 0;
	va_list args;

	va_start(args, count);
	while (count--)
		sum += va_arg(args, double);
	va_end(args);
	return sum;
}

long read_static_chain(void);

UNTRACED static long conventions(long count)
{
	for (long i = 0; i < count; i++) {
		struct two_integers integers = return_integers(i);
		struct two_doubles doubles = return_doubles(i);
		struct one_of_each both = return_both(i);
		struct in_memory memory = return_in_memory(i);
		long double complex pair = return_long_doubles(i);

		MUST(integers.a == i && integers.b == ~i);
		MUST(doubles.a == i + 0.5 && doubles.b == i + 0.25);
		MUST(both.a == i && both.b == i + 0.5);
		MUST(memory.a[0] == i && memory.a[3] == ~i);
		MUST(creall(pair) == i + 0.5L && cimagl(pair) == i + 0.25L);
		MUST(add_varargs(9, 1., 2., 3., 4., 5., 6., 7., 8.,
				 (double)i) == 36 + i);
		MUST(__builtin_call_with_static_chain(read_static_chain(),
						      &pair) == (long)&pair);
	}
	return count;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(probes),
		REQUEST(conventions),
		{},
	};

	prepare_cpu();
	return serve(requests);
}
