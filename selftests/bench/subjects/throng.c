// SPDX-License-Identifier: GPL-2.0-only
/* A large process, whose one working thread notes how long it is ever held up. */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <time.h>

#include "selftests/targets/serve.h"

#define HOUR_MS 3600000

static int epoll, schedstat;

UNTRACED static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* A clock that stands still while this thread waits for a CPU. */
UNTRACED static long own_time_ns(void)
{
	char text[64] = "";
	long waited, before = -1, now = 0;

	for (;; before = waited) {
		MUST(pread(schedstat, text, sizeof(text) - 1, 0) > 0);
		waited = strtol(strchr(text, ' '), NULL, 10);
		if (waited == before)
			return now - waited;
		now = now_ns();
	}
}

UNTRACED static void *park(void *unused)
{
	MUST(epoll_wait(epoll, &(struct epoll_event){}, 1, HOUR_MS) >= 0);
	return NULL;
}

UNTRACED static long start_threads(long count)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	for (long i = 0; i < count; i++)
		MUST(!pthread_create(&thread, &small, park, NULL));
	return count;
}

/* They are ./0.so, ./1.so and so on. */
UNTRACED static long open_libraries(long count)
{
	char path[32];

	for (long i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "./%ld.so", i);
		MUST(dlopen(path, RTLD_NOW));
	}
	return count;
}

TRACED static void work(void)
{
	for (long i = 0; i < 50000; i++)
		OPAQUE(i);
}

/* Answers at once, and with its longest round in ns when the next request comes. */
UNTRACED static long watch(long unused)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	long longest = 0, last;

	say_number(0);
	for (last = own_time_ns(); poll(&input, 1, 0) <= 0;) {
		long round;

		work();
		round = own_time_ns() - last;
		last += round;
		longest = round > longest ? round : longest;
	}
	return longest;
}

/* Returns how many ns late it woke. */
UNTRACED static long wait_ms(long ms)
{
	long start;

	say_number(0);
	start = now_ns();
	MUST(!epoll_wait(epoll, &(struct epoll_event){}, 1, (int)ms));
	return now_ns() - start - ms * 1000000;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(start_threads),
		REQUEST(open_libraries),
		REQUEST(watch),
		REQUEST(wait_ms),
		{},
	};

	epoll = epoll_create1(0);
	schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
	return serve(requests);
}
