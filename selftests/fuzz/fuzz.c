// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>
#include <unistd.h>

#include "ctl/util/alloc.h"
#include "ctl/util/log.h"
#include "selftests/fuzz/fuzz.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);

void __attribute__((weak)) fuzz_set_up(void)
{
}

static void print_nothing(enum log_level level, const char *text)
{
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	log_set_printer(print_nothing);
	fuzz_set_up();
	return 0;
}

void fuzz_add_seed(const void *data, size_t size)
{
	const char *corpus = getenv("XTRACE_FUZZ_CORPUS");
	static unsigned int count;
	char *path;

	if (!corpus)
		return;
	path = format("%s/seed-%u", corpus, count++);
	file_write(path, data, size);
	free(path);
}

const char *fuzz_file(const void *data, size_t size)
{
	static char *path;
	static int fd;

	if (!path) {
		fd = memfd_create("input", MFD_CLOEXEC);
		path = format("/proc/self/fd/%d", fd);
	}
	if (ftruncate(fd, size) ||
	    (size && pwrite(fd, data, size, 0) != (ssize_t)size))
		fail_test("cannot store the input: %s", strerror(errno));
	return path;
}
