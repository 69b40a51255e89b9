// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/resource.h>

#include "ctl/target/arenas.h"

/* Null pointers with modest offsets should still fault. */
#define LOWEST_ADDRESS (UINT64_C(1) << 20)
/* Once brk() meets an arena, malloc() turns to mmap(). */
#define HEAP_ROOM      (UINT64_C(1) << 30)
#define MAX_STACK_ROOM (UINT64_C(1) << 40)
#define STACK_GUARD    (UINT64_C(2) << 20)
#define STAT_START_BRK 47

struct range {
	u64 start;
	u64 end;
};

static void remember(struct arenas *arenas, const struct known_arena *known)
{
	u64 end = (u64)known->header.first_number + known->header.nr_sleds;

	vec_push(&arenas->known, *known);
	if (end > arenas->next_number)
		arenas->next_number = min(end, XTRACE_MAX_SLEDS);
}

void arenas_find(const struct process *process, const struct maps *maps,
		 struct arenas *arenas)
{
	*arenas = (struct arenas){};
	vec_for_each(mapping, &maps->mappings) {
		struct known_arena known = { .address = mapping->start };

		if (strstr(mapping->path, XTRACE_ARENA_NAME) &&
		    !process_read(process, known.address, &known.header,
				  sizeof(known.header)) &&
		    known.header.magic == XTRACE_ARENA_MAGIC &&
		    !process_read(process, known.address + XTRACE_ARENA_CONTROL,
				  &known.control, sizeof(known.control)))
			remember(arenas, &known);
	}
}

void arenas_add(struct arenas *arenas, const struct xtrace_arena *arena)
{
	remember(arenas, &(struct known_arena){ .address = arena->address,
						.header = arena->header });
}

void arenas_release(struct arenas *arenas)
{
	vec_free(&arenas->known);
}

const struct known_arena *arenas_armed(const struct arenas *arenas)
{
	vec_for_each(known, &arenas->known)
		if (known->control.nr_rings)
			return known;
	return NULL;
}

const struct known_arena *arenas_match(const struct arenas *arenas,
				       const struct xtrace_arena_header *header)
{
	const struct known_arena *newest = NULL;

	vec_for_each(known, &arenas->known) {
		struct xtrace_arena_header other = known->header;

		other.first_number = header->first_number;
		if (!memcmp(&other, header, sizeof(other)) &&
		    (!newest ||
		     known->header.first_number > newest->header.first_number))
			newest = known;
	}
	return newest;
}

static struct range heap_room(const struct process *process,
			      const struct maps *maps)
{
	struct range room = {};

	proc_stat_field(process->memory_dir, "stat", STAT_START_BRK,
			&room.start);
	room.end = room.start;
	vec_for_each(mapping, &maps->mappings)
		if (!strcmp(mapping->path, "[heap]"))
			room.end = mapping->end;
	room.end += HEAP_ROOM;
	return room;
}

/* From as deep as the stack may grow, to the end of the address space. */
static struct range stack_room(const struct process *process,
			       const struct maps *maps)
{
	struct range room = { UINT64_MAX, UINT64_MAX };
	u64 depth = process_limit(process, RLIMIT_STACK);

	depth = min(depth, MAX_STACK_ROOM) + STACK_GUARD;
	vec_for_each(mapping, &maps->mappings)
		if (!strcmp(mapping->path, "[stack]"))
			room.start = mapping->end - min(depth, mapping->end);
	return room;
}

/* The spot in @gap that is nearest the sleds, or 0. */
static u64 fit(const struct xtrace_arena *arena, struct range gap)
{
	u64 size = arena->header.size, address;

	gap.start = round_up(gap.start, XTRACE_ARENA_PAGE);
	gap.end = round_down(gap.end, XTRACE_ARENA_PAGE);
	if (gap.end < gap.start + size)
		return 0;
	address = gap.end <= arena->sites[0].address ? gap.end - size :
						       gap.start;
	return xtrace_arena_reaches(arena, address) ? address : 0;
}

/* Gaps come in rising order. The last below the sleds wins, else the first. */
static void consider(struct xtrace_arena *arena, u64 start, u64 end)
{
	u64 address = start < end ? fit(arena, (struct range){ start, end }) :
				    0;

	if (address && (!arena->address || address < arena->sites[0].address))
		arena->address = address;
}

static void mark_taken(struct maps *maps, const struct xtrace_arena *arena)
{
	struct mapping taken = {
		.start = arena->address,
		.end = arena->address + arena->header.size,
		.path = "",
	};
	struct mapping *at;

	vec_push(&maps->mappings, taken);
	at = &maps->mappings.items[maps->mappings.count - 1];
	for (; at > maps->mappings.items && at[-1].start > taken.start; at--)
		at[0] = at[-1];
	*at = taken;
}

int arena_place(const struct process *process, struct maps *maps,
		struct xtrace_arena *arena)
{
	struct range heap = heap_room(process, maps);
	struct range stack = stack_room(process, maps);
	u64 start = LOWEST_ADDRESS;

	arena->address = 0;
	vec_for_each(mapping, &maps->mappings) {
		u64 end = min(mapping->start, stack.start);

		consider(arena, start, min(end, heap.start));
		consider(arena, max(start, heap.end), end);
		start = max(start, mapping->end);
	}
	if (!arena->address)
		return -ENOSPC;
	mark_taken(maps, arena);
	return 0;
}
