// SPDX-License-Identifier: GPL-2.0-only
/* What C++ passes differently from C. */
#include "selftests/samples/sample.h"

struct Empty {};

struct Base {
	int id;
};

struct Derived : Base {
	int extra;
};

/* Its destructor keeps it out of registers. */
struct Owner {
	~Owner()
	{
		USE(handle);
	}

	long handle;
};

enum class Mode : char {
	fast,
	safe
};

struct Machine {
	KEPT Owner run(Empty, Owner owner, Derived derived, const long &limit,
		       Mode mode)
	{
		USE(this);
		return { owner.handle + derived.id + derived.extra + limit +
			 static_cast<long>(mode) };
	}
};

__attribute__((weak)) KEPT int after_empty(Empty, int n)
{
	return n + 1;
}

UNTRACED static long pass_all(long n)
{
	Mode mode = n ? Mode::safe : Mode::fast;
	long sum =
		Machine().run({}, { n }, { { int(n) + 1 }, 3 }, n, mode).handle;

	return sum + after_empty({}, 7);
}

UNTRACED int main()
{
	static const struct request requests[] = { REQUEST(pass_all), {} };

	return serve(requests);
}
