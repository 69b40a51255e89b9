// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/samples.h"
#include "selftests/lib/scratch.h"
#include "selftests/lib/served.h"

/* A stripped sample must not make a test ask the user's servers. */
static void __attribute__((constructor)) forget_debug_sources(void)
{
	unsetenv("DEBUGINFOD_URLS");
	unsetenv("XTRACE_DEBUG_DIRS");
}

char *sample_path(const char *name)
{
	return target_path(strf("samples/%s", name));
}

char *sample_build_id(const char *name)
{
	struct copy copy = copy_load(name);
	const ElfW(Shdr) *note = copy_section(&copy, ".note.gnu.build-id");
	const char *text = "";

	for (size_t at = sizeof(ElfW(Nhdr)) + sizeof("GNU"); at < note->sh_size;
	     at++)
		text = strf("%s%02hhx", text, copy.bytes[note->sh_offset + at]);
	return (char *)text;
}

char *debug_file_path(const char *folder, const char *name)
{
	char *id = sample_build_id(name);

	return strf("%s/.build-id/%.2s/%s.debug", folder, id, id + 2);
}

struct process *sample_start(const char *name)
{
	return served_await(process_start(ARGV(sample_path(name))));
}

struct process *copy_start(const char *path)
{
	return served_await(process_start(ARGV(scratch_path(path))));
}

char *must_succeed(struct process *process)
{
	if (process->status)
		process_fail(process, "failed");
	return process->out;
}

ElfW(Shdr) * copy_section(const struct copy *copy, const char *name)
{
	const ElfW(Ehdr) *header = (void *)copy->bytes;
	ElfW(Shdr) *sections = (void *)(copy->bytes + header->e_shoff);
	const char *names =
		copy->bytes + sections[header->e_shstrndx].sh_offset;

	for (int i = 0; i < header->e_shnum; i++)
		if (!strcmp(names + sections[i].sh_name, name))
			return &sections[i];
	return NULL;
}

struct copy copy_load(const char *name)
{
	struct copy copy = {};

	copy.bytes = file_read(sample_path(name), &copy.size);
	copy.table_header = copy_section(&copy, "xray_instr_map");
	if (copy.table_header)
		copy.table =
			(void *)(copy.bytes + copy.table_header->sh_offset);
	return copy;
}

static unsigned long address_of(const struct copy *copy, const void *field)
{
	return copy->table_header->sh_addr +
	       ((const char *)field - (const char *)copy->table);
}

/* The table need not be aligned. */
void copy_point(const struct copy *copy, void *field, unsigned long address)
{
	address -= address_of(copy, field);
	memcpy(field, &address, sizeof(address));
}

unsigned long copy_follow(const struct copy *copy, const void *field)
{
	unsigned long distance;

	memcpy(&distance, field, sizeof(distance));
	return address_of(copy, field) + distance;
}

const char *copy_save(const struct copy *copy, const char *path)
{
	file_write(path, copy->bytes, copy->size);
	if (chmod(path, 0755))
		fail_test("cannot make %s executable: %m", path);
	return path;
}

const char *sample_copy(const char *name, const char *path)
{
	struct copy copy = copy_load(name);

	return copy_save(&copy, path);
}
