// SPDX-License-Identifier: GPL-2.0-or-later
/* Restoring detours from the table in their arena, which is the target's to spoil. */
#include "ctl/backend/backend.h"
#include "trampolines/detour.h"

/* Lay the arena out as it was planned, if its header is one that we could write. */
static bool recover_plan(struct backend_object *object,
			 const struct known_arena *known)
{
	const struct xtrace_arena_header *header = &known->header;
	struct xtrace_arena *arena = &object->arena;
	u64 table = xtrace_arena_table(header);

	if (header->size > XTRACE_JUMP_RANGE || table > header->size ||
	    table <= XTRACE_ARENA_STUBS)
		return false;
	*object = (struct backend_object){
		.arena = { .header = *header,
			   .address = known->address,
			   .stubs_size = table - XTRACE_ARENA_STUBS },
		.cookie = header->digest,
		.inode = header->inode,
		.reuse = true,
	};
	return !xtrace_arena_plan_detours(arena, object->cookie) &&
	       !memcmp(&arena->header, header, sizeof(*header));
}

static bool read_table(struct xtrace_arena *arena,
		       const struct process *process)
{
	u32 count = arena->header.nr_detours;

	arena->detours = xcalloc(count, sizeof(*arena->detours));
	if (process_read(process,
			 arena->address + xtrace_arena_table(&arena->header),
			 arena->detours, count * sizeof(*arena->detours)))
		return false;

	for (u32 i = 0; i < count; i++)
		if (arena->detours[i].group >= arena->nr_groups)
			arena->nr_groups = arena->detours[i].group + 1;
	arena->low = arena->detours[0].address;
	arena->high = arena->detours[count - 1].address;
	return xtrace_detours_valid(arena) &&
	       xtrace_arena_reaches(arena, arena->address);
}

static int add_and_remove(struct backend *backend,
			  struct backend_object *object)
{
	struct xtrace_arena *arena = &object->arena;
	int err;

	arena->sites = xcalloc(arena->nr_groups, sizeof(*arena->sites));
	err = backend->ops->add_object(backend, object);
	if (err)
		return err == -ESTALE || err == -ENXIO ? 0 : err;
	return backend->ops->remove_object(backend, object) ?: 1;
}

int backend_restore_detours(struct backend *backend,
			    const struct known_arena *known)
{
	struct backend_object object = {};
	int result = 0;

	if (recover_plan(&object, known) &&
	    read_table(&object.arena, backend->process))
		result = add_and_remove(backend, &object);
	free(object.arena.sites);
	free(object.arena.detours);
	return result;
}
