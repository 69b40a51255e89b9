// SPDX-License-Identifier: GPL-2.0-only
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

#include "selftests/lib/check.h"
#include "selftests/lib/files.h"

static char *resolve(const char *folder, const char *name)
{
	static const char *build;
	char *path, *resolved;

	if (!build) {
		/* Test programs are build/selftests/SUITE/NAME. */
		path = realpath("/proc/self/exe", NULL);
		if (!path)
			fail_test("cannot find the test program: %m");
		build = dirname(dirname(dirname(path)));
	}

	path = strf("%s/%s/%s", build, folder, name);
	resolved = realpath(path, NULL);
	if (!resolved)
		fail_test("cannot find %s: %m", path);
	free(path);
	return resolved;
}

char *build_path(const char *name)
{
	return resolve(".", name);
}

char *target_path(const char *name)
{
	return resolve("selftests/targets", name);
}

char *source_path(const char *name)
{
	return resolve("source", name);
}

char *file_read(const char *path, size_t *size)
{
	char block[16384], *data;
	size_t length, total;
	FILE *in, *out;

	/* Files in /proc do not know their size. */
	in = fopen(path, "re");
	out = in ? open_memstream(&data, &total) : NULL;
	if (!out)
		fail_test("cannot open %s: %m", path);
	do {
		length = fread(block, 1, sizeof(block), in);
		fwrite(block, 1, length, out);
	} while (length == sizeof(block));
	if (ferror(in) || fclose(in) || fclose(out))
		fail_test("cannot read %s: %m", path);
	if (size)
		*size = total;
	return data;
}

void file_write(const char *path, const void *data, size_t size)
{
	FILE *file = fopen(path, "we");

	if (!file || fwrite(data, 1, size, file) != size || fclose(file))
		fail_test("cannot write %s: %m", path);
}
