// SPDX-License-Identifier: GPL-2.0-or-later
/* Giving an object's sleds their arenas, and handing them to the backend. */
#include "ctl/record/source/sleds/object.h"
#include "ctl/util/log.h"

/* Leaves nearly all of a jump's range for finding room. */
#define PART_SPAN (XTRACE_JUMP_RANGE / 16)
/* The target may map something between our look and our request. */
#define PLACEMENT_TRIES 8

static u32 count_sleds(const struct object_part *part)
{
	return part->placed.arena.header.nr_sleds;
}

void object_divide(struct object *object, u64 inode)
{
	const struct image *image = object->binary->image;
	u32 next = 0;

	do {
		struct object_part part = {
			.placed = { .cookie = object->binary->cookie,
				    .inode = inode },
			.first = next,
		};

		while (next < image->nr_sleds &&
		       image->sleds[next].address -
				       image->sleds[part.first].address <
			       PART_SPAN)
			next++;
		part.placed.arena.header.nr_sleds = next - part.first;
		vec_push(&object->parts, part);
	} while (next < image->nr_sleds);
}

static int plan_part(const struct object *object, struct object_part *part,
		     const struct xtrace_arena_header *like)
{
	const struct image_sled *sleds =
		object->binary->image->sleds + part->first;
	struct xtrace_arena *arena = &part->placed.arena;

	if (!arena->sites)
		arena->sites =
			xcalloc(count_sleds(part), sizeof(*arena->sites));
	for (u32 i = 0; i < count_sleds(part); i++) {
		arena->sites[i].address = sleds[i].address + object->bias;
		arena->sites[i].kind = sleds[i].kind;
	}
	arena->header.protocol = like->protocol;
	arena->header.rseq_offset = like->rseq_offset;
	arena->header.tid_offset = like->tid_offset;
	return xtrace_arena_plan(arena, part->placed.cookie);
}

int object_plan(struct object *object, const struct xtrace_arena_header *like)
{
	const struct image *image = object->binary->image;
	int err = 0;

	for_each_part(part, object)
		err = err ?: plan_part(object, part, like);
	if (err == -E2BIG)
		return fail(
			err,
			"%s has too many sleds: %u, where the limit is %u; raise -fxray-instruction-threshold",
			image->path, image->nr_sleds, XTRACE_MAX_SLEDS);
	if (err)
		return fail(
			err,
			"%s has a sled table that makes no sense; rebuild it with 'xtracectl flags'",
			image->path);
	return 0;
}

static int add_to_backend(struct object *object, struct object_part *part,
			  struct backend *backend)
{
	int err = backend->ops->add_object(backend, &part->placed);

	if (err)
		return err;
	part->registered = true;
	part->numbered = true;
	/* An earlier tracer, or a parent's, may have left any sled live. */
	memset(object->modes + part->first,
	       part->placed.reuse ? XTRACE_MODE_KEEP : XTRACE_MODE_OFF,
	       count_sleds(part));
	return 0;
}

int object_reuse(struct object *object, struct object_part *part,
		 struct backend *backend, const struct known_arena *known)
{
	part->placed.reuse = true;
	part->placed.arena.address = known->address;
	part->placed.arena.header.first_number = known->header.first_number;
	return add_to_backend(object, part, backend);
}

static int check_numbers(const struct object *object, u32 count,
			 const struct arenas *arenas, pid_t pid)
{
	if (count <= XTRACE_MAX_SLEDS - arenas->next_number)
		return 0;
	return fail(
		-E2BIG,
		"cannot trace %s: process %d has used up its %u sled numbers; only a restart frees them",
		object->binary->path, pid, XTRACE_MAX_SLEDS);
}

int object_check_numbers(const struct object *object,
			 const struct arenas *arenas, pid_t pid)
{
	return check_numbers(object, object->binary->image->nr_sleds, arenas,
			     pid);
}

/* Finding no room is no error: the part is just not registered. */
static int add_new_arena(struct object *object, struct object_part *part,
			 struct backend *backend, struct arenas *arenas,
			 struct maps *maps)
{
	const struct process *process = backend->process;
	struct xtrace_arena *arena = &part->placed.arena;
	int err =
		check_numbers(object, count_sleds(part), arenas, process->pid);

	if (err)
		return err;
	part->placed.reuse = false;
	part->numbered = false;
	arena->header.first_number = arenas->next_number;

	for (int i = 0; i < PLACEMENT_TRIES; i++) {
		err = arena_place(process, maps, arena, arenas->may_block_heap);
		object->spares_heap |= err == -EPERM;
		if (err)
			break;
		err = add_to_backend(object, part, backend);
		if (!err)
			arenas_add(arenas, arena);
		if (err != -EEXIST)
			return err;
		maps_release(maps);
		err = maps_read(process, maps);
		if (err)
			return err;
	}
	/* The search also fails in a process that dies meanwhile. */
	return process_memory_is_gone(process) ? -ESRCH : 0;
}

static int register_part(struct object *object, struct object_part *part,
			 struct backend *backend, struct arenas *arenas,
			 struct maps *maps)
{
	const struct image_sled *sleds =
		object->binary->image->sleds + part->first;
	const struct known_arena *known =
		arenas_match(arenas, &part->placed.arena.header);
	int err = known ? object_reuse(object, part, backend, known) : -ESTALE;

	if (err == -ESTALE)
		err = add_new_arena(object, part, backend, arenas, maps);
	for (u32 i = 0; !part->registered && i < count_sleds(part); i++)
		object->functions[sleds[i].function] |= FUNCTION_OUT_OF_REACH;
	return err;
}

int object_register(struct object *object, struct backend *backend,
		    struct arenas *arenas, struct maps *maps)
{
	struct object_part *middle =
		object->parts.items + object->parts.count / 2;
	int err = 0;

	/* From the middle out, so that who reaches least far chooses first. */
	for (size_t i = 0; i < object->parts.count && !err; i++)
		err = register_part(object,
				    i % 2 ? middle - 1 - i / 2 : middle + i / 2,
				    backend, arenas, maps);
	if (!err && object->binary->mailbox && !middle->registered)
		err = fail(
			-ENOSPC,
			"cannot trace .NET: process %d has no free addresses within jump range of the profiler; restart it",
			backend->process->pid);
	if (err)
		object_unregister(object, backend);
	object->registered = !err;
	return err;
}

void object_unregister(struct object *object, struct backend *backend)
{
	for_each_part(part, object) {
		if (part->registered)
			backend->ops->remove_object(backend, &part->placed);
		part->registered = false;
	}
	object->registered = false;
	object->sentinel = 0;
	object->nr_live = 0;
	for (u32 i = 0; i < object->binary->image->nr_functions; i++)
		object->functions[i] &=
			~(FUNCTION_FOREIGN | FUNCTION_OUT_OF_REACH);
}
