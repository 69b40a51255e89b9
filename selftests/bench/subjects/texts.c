// SPDX-License-Identifier: GPL-2.0-only
/* Passes text to one small function, and a job to a pair of them. */
#include <time.h>

#include "selftests/targets/serve.h"

#define USE(value) asm volatile("" : : "r"(value) : "memory")

TRACED void parse(const char *text)
{
	USE(text);
}

TRACED void enqueue(long job)
{
	USE(job);
}

TRACED void complete(long job)
{
	USE(job);
}

UNTRACED static long long read_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* These return picoseconds for each time round. */
UNTRACED static long texts(long count)
{
	long long start = read_ns();

	for (long i = 0; i < count; i++)
		parse("SELECT abalance FROM pgbench_accounts WHERE aid = 12345;");
	return (long)((read_ns() - start) * 1000 / count);
}

UNTRACED static long jobs(long count)
{
	long long start = read_ns();

	for (long i = 0; i < count; i++) {
		enqueue(i);
		complete(i);
	}
	return (long)((read_ns() - start) * 1000 / count);
}

UNTRACED int main(void)
{
	static const struct request requests[] = { REQUEST(texts),
						   REQUEST(jobs),
						   {} };

	return serve(requests);
}
