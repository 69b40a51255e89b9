// SPDX-License-Identifier: GPL-2.0-only
/* Checks that calls of traced functions change no register. */
#include <complex.h>
#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "selftests/targets/registers.h"
#include "selftests/targets/serve.h"

/* Carry, parity, adjust, zero, sign and overflow; and those always set. */
#define ARITHMETIC_FLAGS 0x8d5UL
#define FIXED_FLAGS	 0x202UL

struct registers {
	/* The last is how far the stack pointer moved. */
	uint64_t general[16];
	uint64_t flags;
	uint64_t mxcsr;
	uint64_t masks[8] __attribute__((aligned(64)));
	long double x87[8];
	uint8_t vectors[32][64];
};

_Static_assert(offsetof(struct registers, flags) == AT_FLAGS, "");
_Static_assert(offsetof(struct registers, mxcsr) == AT_MXCSR, "");
_Static_assert(offsetof(struct registers, masks) == AT_MASKS, "");
_Static_assert(offsetof(struct registers, x87) == AT_X87, "");
_Static_assert(offsetof(struct registers, vectors) == AT_VECTORS, "");

typedef void probe_t(void);
probe_t probe_return, probe_logged, probe_tail, probe_indirect,
	probe_conditional;
void call_with(const struct registers *in, struct registers *out,
	       probe_t *probe, long misalignment);

int vector_width;

UNTRACED static uint64_t random_word(void)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005UL + 1442695040888963407UL;
	return state ^ state >> 29;
}

/* What the CPU does not have stays zero. */
UNTRACED static void invent(struct registers *in, uint64_t flags)
{
	int nr_vectors = vector_width == WIDTH_ZMM ? 32 : 16;

	memset(in, 0, sizeof(*in));
	in->flags = flags | FIXED_FLAGS;
	/* Exceptions stay masked; the sticky bits and the rounding vary. */
	in->mxcsr = 0x1f80 | (random_word() & 0x603f);
	for (int i = 0; i < 15; i++)
		in->general[i] = random_word();
	for (int i = 0; i < 8; i++) {
		in->x87[i] = random_word();
		if (vector_width == WIDTH_ZMM)
			in->masks[i] = (uint16_t)random_word();
	}
	for (int i = 0; i < nr_vectors; i++)
		for (int at = 0; at < 16 << vector_width; at += 8)
			memcpy(&in->vectors[i][at],
			       &(uint64_t){ random_word() }, 8);
}

UNTRACED static void check_probe(probe_t *probe, const struct registers *in,
				 long misalignment)
{
	struct registers out;

	memset(&out, 0, sizeof(out));
	errno = EDOM;
	call_with(in, &out, probe, misalignment);
	MUST(errno == EDOM);
	MUST(!memcmp(in->general, out.general, sizeof(out.general)));
	MUST(in->flags == out.flags);
	MUST(in->mxcsr == out.mxcsr);
	MUST(!memcmp(in->masks, out.masks, sizeof(out.masks)));
	MUST(!memcmp(in->vectors, out.vectors, sizeof(out.vectors)));
	for (int i = 0; i < 8; i++)
		MUST(in->x87[i] == out.x87[i]);
}

/* Returns how often each probe ran: with all 64 sets of flags, on two stacks. */
UNTRACED static long probes(long unused)
{
	static probe_t *const all[] = { probe_return, probe_logged, probe_tail,
					probe_indirect, probe_conditional };
	struct registers in;
	uint64_t flags = 0;
	long count = 0;

	do {
		for (long misalignment = 0; misalignment < 16;
		     misalignment += 8) {
			invent(&in, flags);
			for (size_t i = 0; i < sizeof(all) / sizeof(all[0]);
			     i++)
				check_probe(all[i], &in, misalignment);
			count++;
		}
		flags = (flags - ARITHMETIC_FLAGS) & ARITHMETIC_FLAGS;
	} while (flags);
	return count;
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

TRACED long double complex return_on_x87(long value)
{
	OPAQUE(value);
	return __builtin_complex(value + 0.5L, value + 0.25L);
}

/* al counts the vector registers. */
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
		long double complex pair = return_on_x87(i);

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

	if (__builtin_cpu_supports("avx512f"))
		vector_width = WIDTH_ZMM;
	else if (__builtin_cpu_supports("avx"))
		vector_width = WIDTH_YMM;
	return serve(requests);
}
