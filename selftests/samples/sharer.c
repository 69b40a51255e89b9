// SPDX-License-Identifier: GPL-2.0-only
/* Maps its own code anew, as shared. */
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "selftests/samples/sample.h"

/* The largest that a kernel may have. */
#ifdef __aarch64__
#define PAGE 65536
#else
#define PAGE 4096
#endif

/* The rest of the program lies before it, and stays private. */
__attribute__((aligned(PAGE), section(".text.work"))) KEPT long work(long n)
{
	return n + 1;
}

UNTRACED static long share_work(long unused)
{
	unsigned long file_start = getauxval(AT_PHDR) & -getpagesize();

	return mmap((void *)work, 1, PROT_READ | PROT_EXEC,
		    MAP_SHARED | MAP_FIXED, open("/proc/self/exe", O_RDONLY),
		    (off_t)((unsigned long)work - file_start)) == MAP_FAILED;
}

UNTRACED int main(void)
{
	static const struct request requests[] = {
		REQUEST(work),
		REQUEST(share_work),
		{},
	};

	return serve(requests);
}
