// SPDX-License-Identifier: GPL-2.0-or-later
#include <link.h>

#include "ctl/backend/ptrace/sleep.h"
#include "ctl/backend/ptrace/vdso.h"

/* An older release may have left a thread asleep in the last bytes. */
#define SPARED_BYTES 192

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

static bool holds_stub(const struct process *process, u64 address)
{
	u8 code[ROOM_SIZE];

	return !process_read(process, address, code, script_stub.size) &&
	       !memcmp(code, script_stub.bytes, script_stub.size);
}

bool vdso_find_rooms(const struct process *process, const struct maps *maps,
		     struct rooms *rooms)
{
	const u64 size = 2 * ROOM_SIZE + TIMEOUT_ROOM_SIZE;
	u64 start = 0;

	vec_for_each(mapping, &maps->mappings) {
		u64 address = mapping->end - SPARED_BYTES - size;

		if (!mapping->executable || mapping->inode)
			continue;
		if (!strcmp(mapping->path, "[sigpage]") ||
		    (!start && !strcmp(mapping->path, "[vdso]") &&
		     loaded_size(process, mapping->start) <=
			     address - mapping->start))
			start = address;
	}
	*rooms = (struct rooms){ start, start + size, start,
				 start + size - TIMEOUT_ROOM_SIZE };
	/* A thread may yet go back through a stub that a dead worker has left. */
	if (holds_stub(process, rooms->stub))
		rooms->stub += ROOM_SIZE;
	return start;
}
