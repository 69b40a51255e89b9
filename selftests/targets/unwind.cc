// SPDX-License-Identifier: GPL-2.0-only
/* Leaves traced frames by every way but returning. */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>

#include "selftests/targets/serve.h"

static jmp_buf landing;
static sem_t asleep;
static long destroyed;

struct guard {
	UNTRACED ~guard()
	{
		destroyed++;
	}
};

enum way {
	THROW,
	JUMP,
	EXIT,
	SLEEP
};

extern "C" {

TRACED void inner(enum way way)
{
	switch (way) {
	case THROW:
		throw 42L;
	case JUMP:
		longjmp(landing, 1);
	case EXIT:
		pthread_exit(&asleep);
	case SLEEP:
		sem_post(&asleep);
		pause();
	}
}

TRACED void middle(enum way way)
{
	inner(way);
	asm volatile("");
}

TRACED void guarded(enum way way)
{
	guard guard;

	middle(way);
}

TRACED void rethrower()
{
	try {
		guarded(THROW);
	} catch (long &value) {
		value++;
		throw;
	}
}

/* Runs where the frames that were left used to be. */
TRACED long afterwards(long value)
{
	OPAQUE(value);
	return value;
}

TRACED long catcher(bool twice)
{
	try {
		if (twice)
			rethrower();
		else
			guarded(THROW);
	} catch (long value) {
		return afterwards(value);
	}
	return 0;
}

TRACED long jumper()
{
	if (!setjmp(landing))
		middle(JUMP);
	return afterwards(1);
}

TRACED long recurse(long depth)
{
	long below = depth > 1 ? recurse(depth - 1) : 0;

	OPAQUE(below);
	return below + 1;
}
}

UNTRACED static long throws(long count)
{
	for (long i = destroyed = 0; i < count; i++)
		MUST(catcher(false) == 42);
	return destroyed;
}

UNTRACED static long rethrows(long count)
{
	for (long i = destroyed = 0; i < count; i++)
		MUST(catcher(true) == 43);
	return destroyed;
}

UNTRACED static long jumps(long count)
{
	for (long i = 0; i < count; i++)
		MUST(jumper() == 1);
	return count;
}

UNTRACED static void *doomed(void *way)
{
	guarded(*static_cast<enum way *>(way));
	return nullptr;
}

UNTRACED static long end_threads(long count, enum way way)
{
	for (long i = destroyed = 0; i < count; i++) {
		pthread_t thread;
		void *result;

		MUST(!pthread_create(&thread, nullptr, doomed, &way));
		if (way == SLEEP)
			MUST(!sem_wait(&asleep) && !pthread_cancel(thread));
		MUST(!pthread_join(thread, &result));
		MUST(result == (way == SLEEP ? PTHREAD_CANCELED : &asleep));
	}
	return destroyed;
}

UNTRACED static long exits(long count)
{
	return end_threads(count, EXIT);
}

UNTRACED static long cancels(long count)
{
	return end_threads(count, SLEEP);
}

UNTRACED int main()
{
	static const struct request requests[] = {
		REQUEST(throws),
		REQUEST(rethrows),
		REQUEST(jumps),
		REQUEST(exits),
		REQUEST(cancels),
		REQUEST(recurse),
		{},
	};

	sem_init(&asleep, 0, 0);
	return serve(requests);
}
