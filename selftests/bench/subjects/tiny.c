// SPDX-License-Identifier: GPL-2.0-only
/* Calls the smallest function there is, which leaves only the tracer's cost. */
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>

#include "selftests/targets/serve.h"

/* Each burst takes a quarter of a ring of 32M. */
#define BURST_CALLS 250000
#define BURSTS	    10
#define REST_US	    30000

#ifdef FLOOR
/* The least that a tracer can do: read the counter, and store 16 bytes. */
static inline void note_event(uint64_t what)
{
	static volatile uint64_t slots[1024][2];
	static unsigned int head;
	volatile uint64_t *slot = slots[head++ % 1024];

	slot[0] = __builtin_readcyclecounter();
	slot[1] = what;
}
#else
#define note_event(what)
#endif

static TRACED long add_one(long number)
{
	note_event(0);
	OPAQUE(number);
	note_event(1);
	return number + 1;
}

UNTRACED static long long read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

UNTRACED static __attribute__((noinline)) long work(long calls)
{
	long count = 0;

	for (long i = 0; i < calls; i++)
		count = add_one(count);
	return count;
}

UNTRACED static long work_for_ms(long ms)
{
	long long end = read_ns(CLOCK_MONOTONIC) + ms * 1000000LL;
	long calls = 0;

	while (read_ns(CLOCK_MONOTONIC) < end)
		calls += work(10000);
	return calls;
}

/* Picoseconds a call, in a run that nothing interrupted. */
UNTRACED static long quickest(long calls)
{
	long long best = LLONG_MAX;

	for (int run = 0; run < 10; run++) {
		long long ns = -read_ns(CLOCK_MONOTONIC);

		work(calls);
		ns += read_ns(CLOCK_MONOTONIC);
		best = ns < best ? ns : best;
	}
	return (long)(best * 1000 / calls);
}

static pthread_barrier_t start_line;
static cpu_set_t second_cpu;

UNTRACED static void *run_bursts(void *result)
{
	long *cpu_ns = result;

	for (int i = 0; i < BURSTS; i++) {
		usleep(REST_US);
		pthread_barrier_wait(&start_line);
		*cpu_ns -= read_ns(CLOCK_THREAD_CPUTIME_ID);
		work(BURST_CALLS);
		*cpu_ns += read_ns(CLOCK_THREAD_CPUTIME_ID);
	}
	return NULL;
}

/* One thread or two. Returns picoseconds of CPU time a call. */
UNTRACED static long bursts(long threads)
{
	long own_ns = 0, other_ns = 0;
	pthread_t other;

	pthread_barrier_init(&start_line, NULL, threads);
	if (threads == 2) {
		MUST(!pthread_create(&other, NULL, run_bursts, &other_ns));
		MUST(!pthread_setaffinity_np(other, sizeof(second_cpu),
					     &second_cpu));
	}
	run_bursts(&own_ns);
	if (threads == 2)
		pthread_join(other, NULL);
	pthread_barrier_destroy(&start_line);
	return (own_ns + other_ns) * 1000 / (threads * BURSTS * BURST_CALLS);
}

UNTRACED static long other_cpu(long cpu)
{
	CPU_SET(cpu, &second_cpu);
	return cpu;
}

UNTRACED static long own_pid(long unused)
{
	return getpid();
}

UNTRACED int main(void)
{
	static const struct request requests[] = { REQUEST(work),
						   REQUEST(work_for_ms),
						   REQUEST(bursts),
						   REQUEST(other_cpu),
						   REQUEST(own_pid),
						   REQUEST(quickest),
						   {} };

	return serve(requests);
}
