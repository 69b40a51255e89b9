// SPDX-License-Identifier: GPL-2.0-only
/* Threads that make a known number of calls, and check what they compute. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>

#include "selftests/targets/serve.h"

#define NR_THREADS 8
#define BURST	   50

static pthread_t threads[NR_THREADS];
static atomic_long signals_taken, bursts;
static atomic_bool stopping;
static cpu_set_t all_cpus;

TRACED long work(long value)
{
	OPAQUE(value);
	return value + 3;
}

TRACED long other_work(long value)
{
	OPAQUE(value);
	return value + 5;
}

__attribute__((noinline)) long relay(long value)
{
	__attribute__((musttail)) return work(value + 1);
}

LOGGED void introduce(long tid)
{
	OPAQUE(tid);
}

TRACED void on_signal(int number)
{
	signals_taken++;
}

UNTRACED static long calls(long count)
{
	long value = 0;

	for (long i = 0; i < count; i++)
		value = work(value);
	MUST(value == 3 * count);
	return count;
}

/* Calls work() twice as often as the other two. */
UNTRACED static long mixed(long count)
{
	for (long i = 0; i < count; i++)
		MUST(relay(other_work(work(i))) == i + 12);
	return count;
}

/* How often a thread calls work() follows from its id. */
UNTRACED static void *short_life(void *unused)
{
	long tid = syscall(SYS_gettid);

	introduce(tid);
	calls(1 + tid % 5);
	return NULL;
}

UNTRACED static void start_threads(void *(*body)(void *), long argument)
{
	for (int i = 0; i < NR_THREADS; i++)
		MUST(!pthread_create(&threads[i], NULL, body,
				     (void *)argument));
}

UNTRACED static void join_threads(void)
{
	for (int i = 0; i < NR_THREADS; i++)
		MUST(!pthread_join(threads[i], NULL));
}

UNTRACED static long come_and_go(long count)
{
	for (long started = 0; started < count; started += NR_THREADS) {
		start_threads(short_life, 0);
		join_threads();
	}
	return count;
}

UNTRACED static void *spin(void *unused)
{
	while (!stopping) {
		mixed(BURST);
		bursts++;
		/* Leave a small machine's CPUs to the tracer, if it wants one. */
		sched_yield();
	}
	return NULL;
}

UNTRACED static long start_spinning(long unused)
{
	stopping = false;
	bursts = 0;
	start_threads(spin, 0);
	return NR_THREADS;
}

/* Returns how often other_work() was called. */
UNTRACED static long stop_spinning(long unused)
{
	stopping = true;
	join_threads();
	return bursts * BURST;
}

/* Returns once the spinners have made some more calls. */
UNTRACED static long progress(long count)
{
	long goal = bursts + NR_THREADS + count;

	while (bursts < goal)
		usleep(100);
	return count;
}

UNTRACED static void *wander(void *count)
{
	for (long i = 0; i < (long)count; i += BURST) {
		if (i % (16L * BURST) == 0)
			move_to_cpu(&all_cpus, i / (16L * BURST));
		calls(BURST);
	}
	bursts++;
	return NULL;
}

/*
 * Each thread makes @count calls while it is moved between CPUs and signalled.
 * Returns how many signals were handled.
 */
UNTRACED static long storm(long count)
{
	struct sigaction action = { .sa_handler = on_signal };

	MUST(!sigaction(SIGUSR1, &action, NULL));
	bursts = signals_taken = 0;
	start_threads(wander, count);
	do {
		for (int i = 0; i < NR_THREADS; i++)
			pthread_kill(threads[i], SIGUSR1);
		usleep(20);
	} while (bursts < NR_THREADS);
	join_threads();
	return signals_taken;
}

UNTRACED static long pin(long cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	MUST(!sched_setaffinity(0, sizeof(one), &one));
	return cpu;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(calls),
		REQUEST(mixed),
		REQUEST(come_and_go),
		REQUEST(start_spinning),
		REQUEST(stop_spinning),
		REQUEST(progress),
		REQUEST(storm),
		REQUEST(pin),
		{},
	};

	MUST(!sched_getaffinity(0, sizeof(all_cpus), &all_cpus));
	return serve(requests);
}
