// SPDX-License-Identifier: GPL-2.0-only
/* Does to its own rings what a wild pointer or a careless allocator might. */
#include <sys/mman.h>
#include <unistd.h>

#include "selftests/targets/serve.h"
#include "uapi/xtrace_ring.h"

#define MARK 0x5a

static char *rings;
static size_t rings_size;

TRACED long work(long value)
{
	OPAQUE(value);
	return value + 3;
}

UNTRACED static long calls(long count)
{
	for (long i = 0; i < count; i++)
		MUST(work(i) == i + 3);
	return count;
}

UNTRACED static void find_rings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[4096], *end;

	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, "xtrace-rings"))
			continue;
		rings = (char *)strtoul(line, &end, 16);
		rings_size = (char *)strtoul(end + 1, NULL, 16) - rings;
	}
	fclose(maps);
	MUST(rings);
}

/* Everything, the headers too. */
UNTRACED static long scribble(long seed)
{
	unsigned int state = seed;

	find_rings();
	for (size_t i = 0; i < rings_size / sizeof(int); i++)
		((unsigned int *)rings)[i] = rand_r(&state) * 2654435761U;
	return 0;
}

/* Each head points at its ring's last byte, and the ring seems to have room. */
UNTRACED static long skew_heads(long unused)
{
	size_t size;

	find_rings();
	size = ((struct xtrace_ring *)rings)->data_size;
	for (size_t at = 0; at + size < rings_size;
	     at += XTRACE_RING_DATA + size) {
		struct xtrace_ring *ring = (struct xtrace_ring *)(rings + at);

		ring->head = ring->tail = size - 1;
		ring->limit = 2 * size;
	}
	return 0;
}

/* The second ring's header begins where the first one's data ends. */
UNTRACED static long overran_first_ring(long unused)
{
	struct xtrace_ring *first = (struct xtrace_ring *)rings;
	size_t end = XTRACE_RING_DATA + first->data_size;
	cpu_set_t allowed;

	MUST(!sched_getaffinity(0, sizeof(allowed), &allowed));
	move_to_cpu(&allowed, 0);
	calls(100);
	return end < rings_size &&
	       ((struct xtrace_ring *)(rings + end))->version != first->version;
}

/* Only the records. */
UNTRACED static long overwrite_records(long byte)
{
	size_t size;

	find_rings();
	size = ((struct xtrace_ring *)rings)->data_size;
	for (size_t at = XTRACE_RING_DATA; at + size <= rings_size;
	     at += XTRACE_RING_DATA + size)
		memset(rings + at, byte, size);
	return 0;
}

UNTRACED static long unmap(long unused)
{
	find_rings();
	return munmap(rings, rings_size);
}

UNTRACED static long remap(long unused)
{
	find_rings();
	MUST(mmap(rings, rings_size, PROT_READ | PROT_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == rings);
	memset(rings, MARK, rings_size);
	return 0;
}

/* How many bytes of the memory that took the rings' place are not its own. */
UNTRACED static long spoilt_bytes(long unused)
{
	long count = 0;

	for (size_t i = 0; i < rings_size; i++)
		count += rings[i] != MARK;
	return count;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(calls),
		REQUEST(scribble),
		REQUEST(skew_heads),
		REQUEST(overran_first_ring),
		REQUEST(overwrite_records),
		REQUEST(unmap),
		REQUEST(remap),
		REQUEST(spoilt_bytes),
		{},
	};

	return serve(requests);
}
