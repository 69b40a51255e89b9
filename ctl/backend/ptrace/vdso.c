// SPDX-License-Identifier: GPL-2.0-or-later
#include <link.h>

#include "ctl/backend/ptrace/vdso.h"

/* How much of the vDSO at @start is loaded code and data. */
static u64 loaded_size(const struct process *process, u64 start)
{
	ElfW(Phdr) segment;
	ElfW(Ehdr) header;
	u64 size = 0;

	if (process_read(process, start, &header, sizeof(header)))
		return UINT32_MAX;
	for (u32 i = 0; i < header.e_phnum; i++) {
		if (process_read(process,
				 start + header.e_phoff + i * sizeof(segment),
				 &segment, sizeof(segment)))
			return UINT32_MAX;
		size = max(size, segment.p_offset + segment.p_filesz);
	}
	return size;
}

u64 vdso_room(const struct process *process, const struct maps *maps,
	      enum room room)
{
	vec_for_each(mapping, &maps->mappings) {
		u64 address = mapping->end - (u64)room * ROOM_SIZE;

		if (mapping->executable && !strcmp(mapping->path, "[vdso]") &&
		    loaded_size(process, mapping->start) <=
			    address - mapping->start)
			return address;
	}
	return 0;
}
