// SPDX-License-Identifier: GPL-2.0-only
/* Functions that end in a jump, named jump_*, and what they jump to. */
#include <fcntl.h>
#include <setjmp.h>
#include <time.h>

#include "selftests/targets/serve.h"

#define JUMPS __attribute__((noinline))

static jmp_buf escape;
static volatile long sink;

JUMPS int jump_to_usleep(long us)
{
	return usleep(us);
}

JUMPS long jump_to_write(int fd)
{
	return write(fd, "x", 1);
}

JUMPS int jump_to_fsync(int fd)
{
	return fsync(fd);
}

JUMPS int jump_to_ftruncate(int fd)
{
	return ftruncate(fd, 0);
}

TRACED long leaf(long value)
{
	sink = value;
	return value + 0x10000;
}

JUMPS long second_hop(long value)
{
	sink = value;
	return value & 1 ? leaf(value) : 0x10000;
}

JUMPS long first_hop(long value)
{
	sink = value;
	return second_hop(value + 0x10000);
}

JUMPS long jump_to_hops(long value)
{
	return first_hop(value + 0x10000);
}

static long (*volatile pointer)(long value) = first_hop;

JUMPS long jump_by_pointer(long value)
{
	return pointer(value + 0x10000);
}

TRACED int compare(const void *left, const void *right)
{
	sink = 0x10000;
	return *(const int *)left - *(const int *)right;
}

JUMPS void jump_to_qsort(int *pair)
{
	qsort(pair, 2, sizeof(*pair), compare);
}

TRACED long may_escape(long escapes)
{
	sink = 0x10000;
	if (escapes)
		longjmp(escape, 1);
	return 0x10000;
}

JUMPS long jump_to_escape(long escapes)
{
	sink = 0x10000;
	return may_escape(escapes);
}

UNTRACED static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec % 1000 * 1000000 + time.tv_nsec / 1000;
}

/* Returns how many microseconds the first of its two sleeps took. */
UNTRACED static long sleep_twice(long us)
{
	long start = now(), took;

	jump_to_usleep(us);
	took = (now() - start + 1000000000) % 1000000000;
	usleep(us);
	return took;
}

UNTRACED static long use_file(long count)
{
	int fd = open("file", O_WRONLY | O_CREAT, 0600);

	for (long i = 0; i < count; i++) {
		MUST(jump_to_write(fd) == 1 && write(fd, "y", 1) == 1);
		MUST(!jump_to_fsync(fd) && !jump_to_ftruncate(fd));
	}
	return close(fd);
}

#define REPEAT(name, call)                       \
	UNTRACED static long name(long count)    \
	{                                        \
		for (long i = 0; i < count; i++) \
			call;                    \
		return count;                    \
	}

REPEAT(hop, jump_to_hops(i))
REPEAT(hop_by_pointer, jump_by_pointer(0))
REPEAT(hop_directly, first_hop(0))
REPEAT(sort, jump_to_qsort((int[]){ 2, 1 }))

/* The second call has the frame that the first has left without returning. */
UNTRACED static long escape_and_return(long unused)
{
	if (!setjmp(escape))
		jump_to_escape(1);
	return may_escape(0) + 1;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(sleep_twice),
		REQUEST(use_file),
		REQUEST(hop),
		REQUEST(hop_by_pointer),
		REQUEST(hop_directly),
		REQUEST(sort),
		REQUEST(escape_and_return),
		{},
	};

	return serve(requests);
}
