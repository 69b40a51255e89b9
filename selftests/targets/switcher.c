// SPDX-License-Identifier: GPL-2.0-only
/* Work that makes no traced call. Each request returns its CPU time, in ns. */
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "selftests/targets/serve.h"

static sem_t turns[2];
static long nr_turns;

UNTRACED static long cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

TRACED static long spin(long count)
{
	long start = cpu_ns();

	for (long i = 0; i < count; i++)
		OPAQUE(i);
	return cpu_ns() - start;
}

UNTRACED static void *play(void *second)
{
	for (long i = 0; i < nr_turns / 2; i++) {
		MUST(!sem_wait(&turns[!!second]));
		sem_post(&turns[!second]);
	}
	return NULL;
}

TRACED static long take_turns(long count)
{
	long start = cpu_ns();
	pthread_t other;

	nr_turns = count;
	sem_init(&turns[0], 0, 1);
	sem_init(&turns[1], 0, 0);
	MUST(!pthread_create(&other, NULL, play, &other));
	play(NULL);
	pthread_join(other, NULL);
	return cpu_ns() - start;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(spin),
		REQUEST(take_turns),
		{},
	};

	return serve(requests);
}
