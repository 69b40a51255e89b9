// SPDX-License-Identifier: GPL-2.0-only
/* Cancels a thread that sleeps in a large write. */
#include <atomic>
#include <pthread.h>

#include "selftests/targets/serve.h"

static std::atomic<long> writer_tid, nr_destructors;
static char bulk[1 << 20];
static pthread_t writer;
static int pipe_ends[2];

struct counted {
	~counted()
	{
		nr_destructors++;
	}
};

TRACED static void *write_for_ever(void *)
{
	const counted local;

	writer_tid = gettid();
	for (;;)
		MUST(write(pipe_ends[1], bulk, sizeof(bulk)) > 0);
}

UNTRACED static long start_writer(long)
{
	MUST(!pipe(pipe_ends));
	MUST(!pthread_create(&writer, nullptr, write_for_ever, nullptr));
	while (!writer_tid)
		sched_yield();
	return writer_tid;
}

UNTRACED static long cancel_and_count_destructors(long)
{
	MUST(!pthread_cancel(writer) && !pthread_join(writer, nullptr));
	return nr_destructors;
}

UNTRACED int main()
{
	static const struct request requests[] = {
		REQUEST(start_writer),
		REQUEST(cancel_and_count_destructors),
		{},
	};

	return serve(requests);
}
