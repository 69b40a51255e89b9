// SPDX-License-Identifier: GPL-2.0-only
/* A program whose text is larger than a branch can span, in a small file. */
#include <stdint.h>
#include <sys/mman.h>

#include "selftests/samples/sample.h"

#define NR_ISLANDS 4
#define HIGHEST	   2

extern long (*islands[NR_ISLANDS])(long n);

#ifdef USES_BRK
void *(*grow_heap)(intptr_t increment) = sbrk;
#endif

/* Takes up the addresses between the islands, as real text would. */
UNTRACED static void fill_gaps(void)
{
	uintptr_t start, end, last_end = UINTPTR_MAX;
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[4096], *rest;

	while (fgets(line, sizeof(line), maps)) {
		start = strtoul(line, &rest, 16);
		end = strtoul(rest + 1, NULL, 16);
		if (start > last_end && start <= (uintptr_t)islands[HIGHEST])
			MUST(mmap((void *)last_end, start - last_end, PROT_NONE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE |
					  MAP_FIXED_NOREPLACE,
				  -1, 0) != MAP_FAILED);
		last_end = end;
	}
	fclose(maps);
}

UNTRACED static long visit(long n)
{
	for (int i = 0; i < NR_ISLANDS; i++)
		n = islands[i](n);
	return n;
}

/* Allocates and touches @count blocks that are small enough for the heap. */
UNTRACED static long allocate(long count)
{
	for (long i = 0; i < count; i++) {
		char *block = malloc(100000);

		MUST(block);
		*block = 1;
		USE(block);
	}
	return count;
}

UNTRACED int main(void)
{
	static const struct request requests[] = { REQUEST(visit),
						   REQUEST(allocate),
						   {} };

	fill_gaps();
	return serve(requests);
}
