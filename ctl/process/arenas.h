/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The arenas that a process has, and room for another. */
#ifndef XTRACE_PROCESS_ARENAS_H
#define XTRACE_PROCESS_ARENAS_H

#include "ctl/process/maps.h"

struct known_arena {
	u64 address;
	struct xtrace_arena_header header;
	/* As it was when the arena was found. */
	struct xtrace_control control;
	/* Of the shared rings that a forked child would record into, or 0. */
	u64 template_seed;
	/* If so, the id by which those rings know this process; 0 before its first event. */
	u32 process_id;
};

struct arenas {
	VEC(struct known_arena) known;
	/* No sled has had this number, or a higher one. */
	u32 next_number;
};

/* Read what the arena at @known's address holds, through /proc/PID/mem. */
bool arena_read(int memory, struct known_arena *known);
void arenas_find(const struct process *process, const struct maps *maps,
		 struct arenas *arenas);
void arenas_add(struct arenas *arenas, const struct xtrace_arena *arena);
void arenas_release(struct arenas *arenas);

/* One that was armed when found, or NULL. */
const struct known_arena *arenas_armed(const struct arenas *arenas);
/* Whether two were made from the same plan. Their numbers may differ. */
bool arenas_are_alike(const struct xtrace_arena_header *a,
		      const struct xtrace_arena_header *b);
/* The newest that was made from the same plan as @header, or NULL. */
const struct known_arena *
arenas_match(const struct arenas *arenas,
	     const struct xtrace_arena_header *header);

/*
 * Choose a free address for the planned @arena, clear of where the heap and the
 * stack will grow, and mark it as taken in @maps. The last resort is well above
 * the heap. Returns -EPERM if only that is left, and more than malloc() may grow
 * the heap, unless @may_block_heap; else -ENOSPC. Both are silent.
 */
int arena_place(const struct process *process, struct maps *maps,
		struct xtrace_arena *arena, bool may_block_heap);

#endif
