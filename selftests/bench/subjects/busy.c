// SPDX-License-Identifier: GPL-2.0-only
/* Requests that are little but calls, on any number of threads. */
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "selftests/targets/serve.h"

#define MAX_THREADS 64
#define ITEMS	    100
#define MIXES	    10

static struct {
	_Alignas(128) atomic_long requests;
} threads[MAX_THREADS];
static struct timespec counted_at;

static TRACED unsigned long finish(unsigned long hash)
{
	OPAQUE(hash);
	return hash + 1;
}

static TRACED unsigned long hash_item(unsigned long hash)
{
	for (int i = 0; i < MIXES; i++) {
		hash = hash * 0x9e3779b97f4a7c15 + 1;
		OPAQUE(hash);
	}
	return finish(hash) + 1;
}

static TRACED unsigned long handle_request(unsigned long hash)
{
	for (int i = 0; i < ITEMS; i++)
		hash = hash_item(hash);
	return hash;
}

UNTRACED static long work(long requests)
{
	unsigned long hash = 0;

	for (long i = 0; i < requests; i++)
		hash = handle_request(hash);
	return requests;
}

UNTRACED static void *work_for_ever(void *count)
{
	for (;;)
		*(atomic_long *)count += work(10);
}

/* They run on the CPUs of the process that started this one. */
UNTRACED static long start_threads(long count)
{
	cpu_set_t cpus;
	pthread_t thread;

	MUST(count <= MAX_THREADS);
	MUST(!sched_getaffinity(getppid(), sizeof(cpus), &cpus));
	MUST(!sched_setaffinity(0, sizeof(cpus), &cpus));
	for (long i = 0; i < count; i++)
		MUST(!pthread_create(&thread, NULL, work_for_ever,
				     &threads[i].requests));
	return count;
}

UNTRACED static long count_requests(long unused)
{
	long sum = 0;

	clock_gettime(CLOCK_MONOTONIC, &counted_at);
	for (int i = 0; i < MAX_THREADS; i++)
		sum += threads[i].requests;
	return sum;
}

UNTRACED static long time_of_count(long unused)
{
	return counted_at.tv_sec * 1000000000L + counted_at.tv_nsec;
}

UNTRACED static long own_pid(long unused)
{
	return getpid();
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(work),		 REQUEST(start_threads),
		REQUEST(count_requests), REQUEST(time_of_count),
		REQUEST(own_pid),	 {},
	};

	return serve(requests);
}
