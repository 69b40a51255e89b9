// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftests/lib/arenas.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/mappings.h"

#define BLOCK_SIZE 65536UL

static char *read_maps(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	return file_read(path, NULL);
}

size_t count_mappings(pid_t pid, const char *part)
{
	char *maps = read_maps(pid), *rest = maps, *line;
	size_t count = 0;

	while ((line = strsep(&rest, "\n")))
		count += *line && strstr(line, part);
	free(maps);
	return count;
}

char *next_mapping(char **rest)
{
	char *line = strsep(rest, "\n");

	while (line && strstr(line, XTRACE_COPY_NAME)) {
		char *end;
		unsigned long start = strtoul(line, &end, 16);
		bool is_marker = strtoul(end + 1, NULL, 16) - start ==
				 2UL * getpagesize();

		line = strsep(rest, "\n");
		if (is_marker)
			line = strsep(rest, "\n");
	}
	return line;
}

static size_t count_differences(const char *a, const char *b, size_t size)
{
	size_t count = 0;

	if (!memcmp(a, b, size))
		return 0;
	while (size--)
		count += a[size] != b[size];
	return count;
}

/* Undo each island that is whole. None crosses a page, and so none a block. */
static void hide_islands(const struct detour_tables *tables, char *block,
			 unsigned long start, size_t size)
{
	vec_for_each(table, &tables->all) {
		for (u32 i = 0; i < table->count; i++) {
			const struct xtrace_detour *detour = &table->detours[i];
			u64 at = detour->address - start;

			if (detour->kind == XTRACE_DETOUR_ISLAND && at < size &&
			    !memcmp(block + at, detour->patched, detour->size))
				memcpy(block + at, detour->original,
				       detour->size);
		}
	}
}

static size_t compare(int memory, unsigned long start, unsigned long end,
		      const char *path, off_t offset,
		      const struct detour_tables *tables)
{
	char in_file[BLOCK_SIZE], in_memory[BLOCK_SIZE];
	int file = open(path, O_RDONLY | O_CLOEXEC);
	size_t changed = 0;

	if (file < 0)
		fail_test("cannot open %s: %m", path);
	while (start < end) {
		size_t wanted = end - start < BLOCK_SIZE ? end - start :
							   BLOCK_SIZE;
		ssize_t size = pread(file, in_file, wanted, offset);

		/* The last page may reach past the end of the file. */
		if (!size)
			break;
		if (size < 0 || pread(memory, in_memory, size, start) != size)
			fail_test("cannot compare %s at %#lx: %m", path, start);
		hide_islands(tables, in_memory, start, size);
		changed += count_differences(in_file, in_memory, size);
		start += size;
		offset += size;
	}
	close(file);
	return changed;
}

static size_t compare_all(pid_t pid, const struct detour_tables *tables)
{
	char *maps = read_maps(pid), *rest = maps, *line, name[32];
	size_t changed = 0, compared = 0;
	int memory;

	snprintf(name, sizeof(name), "/proc/%d/mem", pid);
	memory = open(name, O_RDONLY | O_CLOEXEC);
	if (memory < 0)
		fail_test("cannot open %s: %m", name);

	while ((line = next_mapping(&rest))) {
		const char *path = strchr(line, '/');
		unsigned long start, end, offset;
		char mode[5];

		if (sscanf(line, "%lx-%lx %4s %lx", &start, &end, mode,
			   &offset) != 4 ||
		    mode[2] != 'x' || !path || strstr(path, " (deleted)"))
			continue;
		changed += compare(memory, start, end, path, offset, tables);
		compared++;
	}
	/* A zombie maps nothing, and must not pass for an unharmed process. */
	if (!compared)
		fail_test("process %d has no text: has it died?", pid);
	close(memory);
	free(maps);
	return changed;
}

size_t changed_text_bytes(pid_t pid)
{
	struct detour_tables tables = detour_tables_read(pid);
	size_t changed = compare_all(pid, &tables);

	detour_tables_release(&tables);
	return changed;
}

size_t changed_text_bytes_with_islands(pid_t pid)
{
	return compare_all(pid, &(struct detour_tables){});
}
