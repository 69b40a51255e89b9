// SPDX-License-Identifier: GPL-2.0-only
/* A program with two libraries. Two threads take 100 orders each. */
#include <pthread.h>

#include "selftests/targets/store.h"

LOGGED static long order(long number)
{
	OPAQUE(number);
	return cart_total(3);
}

TRACED static void *clerk(void *first)
{
	for (long i = 0; i < 100; i++)
		MUST(order((long)first + i) == 33);
	return NULL;
}

UNTRACED int main(void)
{
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, clerk, (void *)0x1000));
	clerk(NULL);
	return pthread_join(thread, NULL);
}
