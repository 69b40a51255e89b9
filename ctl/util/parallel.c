// SPDX-License-Identifier: GPL-2.0-or-later
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "ctl/util/parallel.h"

#define MAX_THREADS 64

struct work {
	void (*run)(void *context, size_t index);
	void *context;
	size_t count;
	size_t next;
};

static void *do_work(void *argument)
{
	struct work *work = argument;
	size_t index;

	while ((index = __atomic_fetch_add(&work->next, 1, __ATOMIC_RELAXED)) <
	       work->count)
		work->run(work->context, index);
	return NULL;
}

size_t usable_cpus(void)
{
	cpu_set_t cpus;

	/* It fails only if there are more CPUs than the set can hold. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return MAX_THREADS;
	return min(CPU_COUNT(&cpus), MAX_THREADS);
}

void parallel_for(size_t count, void (*run)(void *context, size_t index),
		  void *context)
{
	struct work work = { run, context, count, 0 };
	size_t cpus = usable_cpus(), started = 0;
	pthread_t threads[MAX_THREADS];
	sigset_t all, before;

	/* Signals are for the program's own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	while (started + 1 < min(count, cpus) &&
	       !pthread_create(&threads[started], NULL, do_work, &work))
		started++;
	pthread_sigmask(SIG_SETMASK, &before, NULL);

	do_work(&work);
	while (started)
		pthread_join(threads[--started], NULL);
}
