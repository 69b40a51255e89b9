// SPDX-License-Identifier: GPL-2.0-only
/* Moves its own code to anonymous memory, as programs do to get huge pages. */
#include <link.h>
#include <sys/mman.h>

#include "selftests/samples/sample.h"

/* So the code has several pages, and shares none with the data. */
asm(".text\n.fill 0x20000");

static volatile long total;

KEPT long work(long n)
{
	total += n;
	return total * 1000003 + 1000003;
}

UNTRACED static int find_code(struct dl_phdr_info *program, size_t size,
			      void *result)
{
	char **bounds = result;

	bounds[0] = (char *)((uintptr_t)program->dlpi_phdr & -getpagesize());
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			bounds[1] = (char *)program->dlpi_addr +
				    segment->p_vaddr + segment->p_memsz;
	}
	return 1;
}

/* Leaves the first @kept pages of the file, counting from its headers. */
UNTRACED static long move(long kept)
{
	char *bounds[2], *start, *copy;
	size_t size;

	dl_iterate_phdr(find_code, bounds);
	start = bounds[0] + kept * getpagesize();
	size = (bounds[1] - start + getpagesize() - 1) & -getpagesize();
	copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	MUST(copy != MAP_FAILED);
	memcpy(copy, start, size);
	__builtin___clear_cache(copy, copy + size);
	MUST(!mprotect(copy, size, PROT_READ | PROT_EXEC));
	MUST(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) ==
	     start);
	return 0;
}

/* Not a pointer that the planner can see, or work() would seem to hold data. */
static long (*volatile worker)(long) = work;

/* A sum of the first bytes of work(). */
UNTRACED static long fingerprint(long size)
{
	const unsigned char *code = (const void *)worker;
	long sum = 0;

	for (long i = 0; i < size; i++)
		sum = (sum * 31 + code[i]) % 1000003;
	return sum;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(work),
		REQUEST(move),
		REQUEST(fingerprint),
		{},
	};

	return serve(requests);
}
