// SPDX-License-Identifier: GPL-2.0-only
/* What a program can say for itself: first arguments and events. */
#include "selftests/samples/sample.h"
#include "trampolines/include/xtrace_events.h"

LOGGED long logged(long n)
{
	OPAQUE(n);
	return n;
}

TRACED long plain(long n)
{
	OPAQUE(n);
	return n;
}

static char letters[100000];

TRACED long custom(long size)
{
	xtrace_event(letters, size);
	return size;
}

TRACED long typed(long type)
{
	xtrace_typed_event(type, "typed", strlen("typed"));
	return type;
}

TRACED long null(long size)
{
	const void *nothing = NULL;

	OPAQUE(nothing);
	xtrace_event(nothing, size);
	return size;
}

/* The operands arrive in each other's registers. */
TRACED long crossed_custom(size_t size, const char *data)
{
	xtrace_event(data, size);
	return (long)size + data[0];
}

TRACED long crossed_typed(const char *data, size_t size, size_t type)
{
	xtrace_typed_event(type, data, size);
	return (long)(size + type) + data[0];
}

UNTRACED static long crossed(long size)
{
	return crossed_custom(size, letters) + crossed_typed(letters, size, 9);
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(logged),
		REQUEST(plain),
		REQUEST(custom),
		REQUEST(typed),
		REQUEST(null),
		REQUEST(crossed),
		{},
	};

	for (size_t i = 0; i < sizeof(letters); i++)
		letters[i] = (char)('a' + i % 26);
	return serve(requests);
}
