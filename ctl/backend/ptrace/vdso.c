// SPDX-License-Identifier: GPL-2.0-or-later
#include <link.h>

#include "ctl/backend/ptrace/inject.h"

/* Counted from the end. An older tracer's code may be running in the first two. */
#define CONTINUATION_ROOM    3
#define FIRST_INJECTION_ROOM 4
#define LAST_INJECTION_ROOM  7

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

static u64 find_room(const struct process *process, const struct maps *maps,
		     u64 room)
{
	u64 found = 0;

	vec_for_each(mapping, &maps->mappings) {
		u64 address = mapping->end - room * ROOM_SIZE;

		if (!mapping->executable)
			continue;
		if (!strcmp(mapping->path, "[sigpage]"))
			return address;
		if (!strcmp(mapping->path, "[vdso]") &&
		    loaded_size(process, mapping->start) <=
			    address - mapping->start)
			found = address;
	}
	return found;
}

bool is_injection_stub(const struct process *process, u64 address)
{
	u8 code[ROOM_SIZE];

	return !process_read(process, address, code, injection_stub.size) &&
	       !memcmp(code, injection_stub.bytes, injection_stub.size);
}

u64 vdso_room(const struct process *process, const struct maps *maps,
	      enum stub stub)
{
	if (stub == STUB_CONTINUATION)
		return find_room(process, maps, CONTINUATION_ROOM);

	/* A thread may yet go back through one that a dead worker has left. */
	for (u64 room = FIRST_INJECTION_ROOM; room <= LAST_INJECTION_ROOM;
	     room++) {
		u64 address = find_room(process, maps, room);

		if (address && !is_injection_stub(process, address))
			return address;
	}
	return find_room(process, maps, FIRST_INJECTION_ROOM);
}
