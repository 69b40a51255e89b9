// SPDX-License-Identifier: GPL-2.0-only
/*
 * Calls exec from its second thread as soon as a tracer has seized its last one,
 * or else when a request comes. The new program serves requests.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "selftests/targets/work.h"

#define NR_IDLERS 64

static atomic_int last_thread;

UNTRACED static bool is_seized(int thread)
{
	char path[64], status[1024] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/status", thread);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	MUST(read(fd, status, sizeof(status) - 1) > 0 && !close(fd));
	return !strstr(status, "TracerPid:\t0\n");
}

UNTRACED static void *escape(void *program)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	while (!last_thread)
		sched_yield();
	puts("ready");
	fflush(stdout);
	while (!is_seized(last_thread) && poll(&input, 1, 0) <= 0)
		continue;
	execl(program, program, "again", NULL);
	_exit(EXIT_FAILURE);
}

UNTRACED static void *idle(void *is_last)
{
	if (is_last)
		last_thread = gettid();
	for (;;)
		pause();
}

UNTRACED int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1)
		return serve((const struct request[]){ REQUEST(calls), {} });
	MUST(!pthread_create(&thread, NULL, escape, argv[0]));
	for (int i = 1; i <= NR_IDLERS; i++)
		MUST(!pthread_create(&thread, NULL, idle,
				     i == NR_IDLERS ? argv : NULL));
	idle(NULL);
}
