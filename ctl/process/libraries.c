// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "ctl/process/maps.h"

/* The lists below are the target's, and may be circular or endless. */
#define MAX_ENTRIES 4096

static u64 auxiliary_value(const struct process *process, u64 type)
{
	int fd __close =
		openat(process->memory_dir, "auxv", O_RDONLY | O_CLOEXEC);
	ElfW(auxv_t) entries[64];
	ssize_t size = fd < 0 ? 0 : read(fd, entries, sizeof(entries));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*entries); i++)
		if (entries[i].a_type == type)
			return entries[i].a_un.a_val;
	return 0;
}

static u64 find_dynamic_section(const struct process *process)
{
	u64 headers = auxiliary_value(process, AT_PHDR), bias = 0;
	u64 count = auxiliary_value(process, AT_PHNUM);
	ElfW(Phdr) segment;

	for (u64 i = 0; i < count; i++) {
		if (process_read(process, headers + i * sizeof(segment),
				 &segment, sizeof(segment)))
			break;
		if (segment.p_type == PT_PHDR)
			bias = headers - segment.p_vaddr;
		if (segment.p_type == PT_DYNAMIC)
			return bias + segment.p_vaddr;
	}
	return 0;
}

u64 read_rendezvous(const struct process *process, struct r_debug *debug)
{
	u64 section = find_dynamic_section(process);
	ElfW(Dyn) entry;

	for (u64 i = 0; section && i < MAX_ENTRIES; i++) {
		if (process_read(process, section + i * sizeof(entry), &entry,
				 sizeof(entry)) ||
		    entry.d_tag == DT_NULL)
			break;
		if (entry.d_tag == DT_DEBUG &&
		    !process_read(process, entry.d_un.d_ptr, debug,
				  sizeof(*debug)))
			return entry.d_un.d_ptr;
	}
	return 0;
}

static bool is_link_of(const struct link_map *link, const struct maps *maps,
		       const struct mapping *code)
{
	const struct mapping *data = maps_find(maps, (uintptr_t)link->l_ld);

	return data && data->inode == code->inode &&
	       link->l_addr <= code->start && code->start <= data->start;
}

/* dlopen() appends to the list, so what precedes the loader came with it. */
static bool precedes_loader(const struct process *process,
			    const struct maps *maps, const struct mapping *code)
{
	struct r_debug debug;
	struct link_map link;
	bool seen = false;

	if (!read_rendezvous(process, &debug))
		return false;
	link.l_next = debug.r_map;
	for (int i = 0; i < MAX_ENTRIES; i++) {
		if (process_read(process, (uintptr_t)link.l_next, &link,
				 sizeof(link)))
			break;
		if (link.l_addr == debug.r_ldbase)
			return seen;
		seen |= is_link_of(&link, maps, code);
	}
	return false;
}

bool code_is_permanent(const struct process *process, const struct maps *maps,
		       u64 address)
{
	const struct mapping *code = maps_find(maps, address);

	return code && (mapping_is_program(process, code) ||
			precedes_loader(process, maps, code));
}
