// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Room for a little code before anything is mapped. The vDSO ends with section
 * headers and padding, which nothing runs, and is no file's text. ARM32 may lack
 * a vDSO, but has a page for signal returns that is mostly padding.
 */
#include <link.h>

#include "ctl/backend/ptrace/borrow.h"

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

bool vdso_find_rooms(const struct lender *lender, struct rooms *rooms)
{
	const struct process *process = lender->process;
	const u64 size = 2 * ROOM_SIZE + TIMEOUT_ROOM_SIZE;
	u64 start = 0;

	vec_for_each(mapping, &lender->maps.mappings) {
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
	if (process_holds(process, rooms->stub, script_stub.bytes,
			  script_stub.size))
		rooms->stub += ROOM_SIZE;
	return start;
}
