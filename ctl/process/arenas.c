// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/resource.h>
#include <unistd.h>

#include "ctl/process/arenas.h"

#define MEBIBYTE (UINT64_C(1) << 20)

/* Null pointers with modest offsets should still fault. */
#define LOWEST_ADDRESS MEBIBYTE
/* Once brk() meets an arena, malloc() turns to mmap(). */
#define HEAP_ROOM ((sizeof(long) == 8 ? 1024 : 256) * MEBIBYTE)
/* On machines whose jumps do not reach past HEAP_ROOM. */
#define LEAST_HEAP_ROOM (16 * MEBIBYTE)
/*
 * The loader and the kernel ask for more than a library's size, to align it. With
 * an arena right below, a library that is opened again would not fit its old
 * place, and would cost another arena each time.
 */
#define ALIGNMENT_ROOM ((sizeof(long) == 8 ? 4 : 1) * MEBIBYTE)
/* For a stack without a limit. */
#define MAX_STACK_ROOM (UINT64_C(1) << (sizeof(long) == 8 ? 40 : 30))
#define STACK_GUARD    (2 * MEBIBYTE)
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

static bool fetch(int memory, u64 address, void *buffer, size_t size)
{
	return pread(memory, buffer, size, (off_t)address) == (ssize_t)size;
}

bool arena_read(int memory, struct known_arena *known)
{
	struct xtrace_control template = {};
	u64 address = known->address;

	if (!fetch(memory, address, &known->header, sizeof(known->header)) ||
	    known->header.magic != XTRACE_ARENA_MAGIC ||
	    !fetch(memory, address + XTRACE_ARENA_CONTROL, &known->control,
		   sizeof(known->control)))
		return false;
	/* An older release's arena has code there, which leads to no home. */
	if (XTRACE_HAS_SITE_TABLE &&
	    fetch(memory, address + XTRACE_ARENA_TEMPLATE, &template,
		  XTRACE_TEMPLATE_SIZE) &&
	    template.home &&
	    fetch(memory, template.home, &known->process_id,
		  sizeof(known->process_id)))
		known->template_seed = template.seed;
	return true;
}

void arenas_find(const struct process *process, const struct maps *maps,
		 struct arenas *arenas)
{
	*arenas = (struct arenas){};
	vec_for_each(mapping, &maps->mappings) {
		struct known_arena known = { .address = mapping->start };

		if (strstr(mapping->path, XTRACE_ARENA_NAME) &&
		    arena_read(process->memory, &known))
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

bool arenas_are_alike(const struct xtrace_arena_header *a,
		      const struct xtrace_arena_header *b)
{
	struct xtrace_arena_header renumbered = *a;

	renumbered.first_number = b->first_number;
	return !memcmp(&renumbered, b, sizeof(*b));
}

const struct known_arena *arenas_match(const struct arenas *arenas,
				       const struct xtrace_arena_header *header)
{
	const struct known_arena *newest = NULL;

	vec_for_each(known, &arenas->known) {
		if (arenas_are_alike(&known->header, header) &&
		    (!newest ||
		     known->header.first_number > newest->header.first_number))
			newest = known;
	}
	return newest;
}

static struct range heap_so_far(const struct process *process,
				const struct maps *maps)
{
	struct range heap = {};

	proc_stat_field(process->memory_dir, "stat", STAT_START_BRK,
			&heap.start);
	heap.end = heap.start;
	vec_for_each(mapping, &maps->mappings)
		if (!strcmp(mapping->path, "[heap]"))
			heap.end = mapping->end;
	return heap;
}

/* The heap, and up to @growth more. It cannot pass a mapping. */
static struct range heap_room(const struct maps *maps, struct range heap,
			      u64 growth)
{
	struct range room = { heap.start, heap.end + growth };

	vec_for_each(mapping, &maps->mappings)
		if (mapping->start >= heap.end)
			room.end = min(room.end, mapping->start);
	return room;
}

/* How deep the stack may grow. No arena goes above that. */
static u64 stack_floor(const struct process *process, const struct maps *maps)
{
	u64 depth = process_limit(process, RLIMIT_STACK), below = 0;

	depth = (depth >> 62 ? MAX_STACK_ROOM : depth) + STACK_GUARD;
	vec_for_each(mapping, &maps->mappings) {
		if (!strcmp(mapping->path, "[stack]"))
			return max(below,
				   mapping->end - min(depth, mapping->end));
		below = mapping->end;
	}
	return UINT64_MAX;
}

/* The spot in @gap that is nearest the sleds, or 0. */
static u64 fit(const struct xtrace_arena *arena, struct range gap)
{
	u64 size = arena->header.size, address;

	gap.start = round_up(gap.start, XTRACE_ARENA_PAGE);
	gap.end = round_down(gap.end, XTRACE_ARENA_PAGE);
	if (gap.end < gap.start + size)
		return 0;
	address = gap.end <= arena->low ? gap.end - size : gap.start;
	return xtrace_arena_reaches(arena, address) ? address : 0;
}

/* Gaps come in rising order. The last below the sleds wins, else the first. */
static void consider(struct xtrace_arena *arena, u64 start, u64 end)
{
	u64 address = start < end ? fit(arena, (struct range){ start, end }) :
				    0;

	if (address && (!arena->address || address < arena->low))
		arena->address = address;
}

static void mark_taken(struct maps *maps, const struct xtrace_arena *arena)
{
	struct mapping taken = {
		.start = arena->address,
		.end = arena->address + arena->header.size,
		.path = XTRACE_ARENA_NAME,
	};
	struct mapping *at;

	vec_push(&maps->mappings, taken);
	at = &maps->mappings.items[maps->mappings.count - 1];
	for (; at > maps->mappings.items && at[-1].start > taken.start; at--)
		at[0] = at[-1];
	*at = taken;
}

static void search_gaps(const struct maps *maps, struct range heap, u64 limit,
			u64 room_above, struct xtrace_arena *arena)
{
	u64 start = LOWEST_ADDRESS;

	vec_for_each(mapping, &maps->mappings) {
		u64 end = min(mapping->start, limit);

		if (!strstr(mapping->path, XTRACE_ARENA_NAME))
			end -= min(end, room_above);
		consider(arena, start, min(end, heap.start));
		consider(arena, max(start, heap.end), end);
		/* A program that is linked below LOWEST_ADDRESS gives up that margin. */
		start = mapping->end;
	}
}

/* As far above the heap as the sleds reach. */
static void search_above_heap(const struct maps *maps, struct range heap,
			      u64 limit, struct xtrace_arena *arena)
{
	u64 end = min(arena->low + XTRACE_JUMP_RANGE, limit);
	u64 size = arena->header.size, address;

	end = min(end, heap_room(maps, heap, HEAP_ROOM).end);
	address = round_down(end - min(end, size), XTRACE_ARENA_PAGE);
	if (address >= heap.end + LEAST_HEAP_ROOM &&
	    xtrace_arena_reaches(arena, address))
		arena->address = address;
}

static bool may_call_brk(const struct process *process,
			 const struct mapping *mapping)
{
	struct image *image = mapping_image(process, mapping);
	bool may;

	if (!image)
		return true;
	/* A static program does not tell who calls what. */
	may = image_imports(image, "sbrk") || image_imports(image, "brk") ||
	      (!image->has_interpreter && mapping_is_program(process, mapping));
	image_close(image);
	return may;
}

/* libc's malloc() does without brk(), but another caller might not. */
static bool heap_is_mallocs_alone(const struct process *process,
				  const struct maps *maps)
{
	vec_for_each(mapping, &maps->mappings)
		if (mapping->executable && mapping->inode &&
		    !strstr(mapping->path, XTRACE_ARENA_NAME) &&
		    may_call_brk(process, mapping))
			return false;
	return true;
}

int arena_place(const struct process *process, struct maps *maps,
		struct xtrace_arena *arena, bool may_block_heap)
{
	struct range heap = heap_so_far(process, maps);
	struct range spared = heap_room(maps, heap, HEAP_ROOM);
	const struct mapping *text = maps_find(maps, arena->low);
	u64 limit = stack_floor(process, maps);

	arena->address = 0;
	if (text && !mapping_is_program(process, text))
		search_gaps(maps, spared, min(limit, text->start),
			    ALIGNMENT_ROOM, arena);
	if (!arena->address)
		search_gaps(maps, spared, limit, 0, arena);
	if (!arena->address) {
		search_above_heap(maps, heap, limit, arena);
		if (!arena->address)
			return -ENOSPC;
		if (!may_block_heap && !heap_is_mallocs_alone(process, maps))
			return -EPERM;
	}
	mark_taken(maps, arena);
	return 0;
}
