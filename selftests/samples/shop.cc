// SPDX-License-Identifier: GPL-2.0-only
/* C++ names, inline functions in their own sections, a thunk and a throw. */
#include "selftests/samples/sample.h"

namespace shop {
template <typename T> struct Box {
	T value;
};

struct Named {
	virtual long name() = 0;
};

struct Priced {
	virtual long price(long count) = 0;
};

struct Cart : Named, Priced {
	KEPT long name() override
	{
		return each;
	}

	KEPT long price(long count) override
	{
		if (count < 0)
			throw count;
		return count * each;
	}

	KEPT long operator[](long index) const
	{
		return each + index;
	}

	long each = 5;
};

template <typename T> KEPT long unbox(T box)
{
	return box.value.value;
}

KEPT long total(long count)
{
	Cart cart;
	Priced *priced = &cart;

	OPAQUE(priced);
	try {
		count = priced->price(count);
	} catch (long) {
		count = 0;
	}
	return unbox(Box<Box<long>>{ { cart[count] } }) + 1;
}

KEPT long total(int a, double b)
{
	return a + static_cast<long>(b);
}
} // namespace shop

UNTRACED int main()
{
	static const struct request requests[] = { { "total", shop::total },
						   {} };

	return serve(requests);
}
