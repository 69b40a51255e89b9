// SPDX-License-Identifier: GPL-2.0-only
/* A lone thread makes long calls that never sleep, and which a stop cuts short. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>

#include "selftests/targets/serve.h"

#define SIZE	 (1 << 16)
#define NR_KINDS 5

static char bulk[SIZE];
static int urandom, zero, from, to;
static long nr_short;

TRACED static ssize_t copy(long kind)
{
	off_t in = 0, out = 0;

	switch (kind) {
	case 0:
		return read(urandom, bulk, SIZE);
	case 1:
		return read(zero, bulk, SIZE);
	case 2:
		return getrandom(bulk, SIZE, 0);
	case 3:
		MUST(!lseek(to, 0, SEEK_SET));
		return sendfile(to, from, &in, SIZE);
	default:
		return copy_file_range(from, &in, to, &out, SIZE, 0);
	}
}

/* Answers at once, and with the count of its calls when the next request comes. */
UNTRACED static long start_copying(long unused)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	long count = 0;

	say_number(0);
	do {
		nr_short += copy(count++ % NR_KINDS) != SIZE;
		for (long i = 0; i < 100000; i++)
			OPAQUE(i);
	} while (poll(&input, 1, 0) <= 0);
	return count;
}

UNTRACED static long count_short(long unused)
{
	return nr_short;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(start_copying),
		REQUEST(count_short),
		{},
	};

	urandom = open("/dev/urandom", O_RDONLY);
	zero = open("/dev/zero", O_RDONLY);
	from = memfd_create("from", 0);
	to = memfd_create("to", 0);
	MUST(write(from, bulk, SIZE) == SIZE);
	return serve(requests);
}
