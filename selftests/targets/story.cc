// SPDX-License-Identifier: GPL-2.0-only
/* One of each thing that a call tree shows. */
#include <pthread.h>

#include "selftests/targets/serve.h"
#include "trampolines/include/xtrace_events.h"

struct point {
	long x;
	double y;
};

TRACED double scale(point at, int factor)
{
	return at.y * factor + static_cast<double>(at.x);
}

extern "C" {

TRACED long leaf(long value)
{
	OPAQUE(value);
	return value + 1;
}

__attribute__((noinline)) long relay(long value)
{
	__attribute__((musttail)) return leaf(value * 2);
}

TRACED void raise_error(long code)
{
	throw code;
}

TRACED long tell(long repeats)
{
	long sum = relay(20);

	for (long i = 0; i < repeats; i++)
		sum += leaf(0);
	try {
		raise_error(7);
	} catch (long code) {
		sum += code;
	}
	xtrace_event("the end", 7);
	return sum + static_cast<long>(scale({ 1, 2.5 }, 2));
}

/* Answers, and never returns. */
TRACED long hang(long value)
{
	say_number(leaf(value));
	for (;;)
		pause();
}

} /* extern "C" */

UNTRACED int main()
{
	static const request requests[] = { REQUEST(tell), REQUEST(hang), {} };

	pthread_setname_np(pthread_self(), "narrator");
	return serve(requests);
}
