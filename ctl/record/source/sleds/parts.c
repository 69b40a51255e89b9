// SPDX-License-Identifier: GPL-2.0-or-later
/* Giving an object's sleds their arenas, and handing them to the backend. */
#include "ctl/record/source/sleds/object.h"

/* Leaves nearly all of a jump's range for finding room. */
#define PART_SPAN (XTRACE_JUMP_RANGE / 16)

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

static void mark_registered(struct object *object, struct object_part *part)
{
	part->registered = true;
	part->numbered = true;
	/* An earlier tracer, or a parent's, may have left any sled live. */
	memset(object->modes + part->first,
	       part->placed.reuse ? XTRACE_MODE_KEEP : XTRACE_MODE_OFF,
	       count_sleds(part));
}

/* Finding no room is no error: the part is just not registered. */
static int register_part(struct object *object, struct object_part *part,
			 struct tracee *tracee)
{
	const struct image_sled *sleds =
		object->binary->image->sleds + part->first;
	int err = tracee_add_object(tracee, &part->placed, object->binary->path,
				    NULL);

	if (!err) {
		mark_registered(object, part);
		return 0;
	}
	part->numbered &= part->placed.reuse;
	if (err != -ERANGE && err != -ENOBUFS)
		return err;
	object->spares_heap |= err == -ENOBUFS;
	for (u32 i = 0; i < count_sleds(part); i++)
		object->functions[sleds[i].function] |= FUNCTION_OUT_OF_REACH;
	return 0;
}

int object_register(struct object *object, struct tracee *tracee)
{
	struct object_part *middle =
		object->parts.items + object->parts.count / 2;
	int err = 0;

	/* From the middle out, so that who reaches least far chooses first. */
	for (size_t i = 0; i < object->parts.count && !err; i++)
		err = register_part(object,
				    i % 2 ? middle - 1 - i / 2 : middle + i / 2,
				    tracee);
	object->registered = true;
	return err;
}

void object_unregister(struct object *object, struct tracee *tracee)
{
	for_each_part(part, object) {
		if (part->registered)
			tracee_report(tracee, tracee_call(tracee, remove_object,
							  &part->placed));
		part->registered = false;
	}
	object->registered = false;
	object->sentinel = 0;
	object->nr_live = 0;
	for (u32 i = 0; i < object->binary->image->nr_functions; i++)
		object->functions[i] &=
			~(FUNCTION_FOREIGN | FUNCTION_OUT_OF_REACH);
}

static bool fits(struct object *object, const struct object_part *part,
		 const struct xtrace_arena_header *found)
{
	const struct xtrace_arena_header *planned = &part->placed.arena.header;

	if (found->nr_sleds != planned->nr_sleds)
		return false;
	if (planned->protocol != found->protocol && object_plan(object, found))
		return false;
	return planned->digest == found->digest;
}

/* It has an arena for each write protocol that it was traced with. */
int object_restore(struct object *object, struct tracee *tracee)
{
	int restored = 0;

	for_each_part(part, object) {
		vec_for_each(known, &tracee->arenas.known) {
			int err;

			if (!fits(object, part, &known->header))
				continue;
			err = tracee_reuse_arena(tracee, &part->placed, known);
			if (err == -ESTALE || err == -ENXIO)
				continue;
			if (err)
				return err;
			mark_registered(object, part);
			err = object_switch(object, tracee, NULL,
					    CHANGE_BY_USER);
			if (err)
				return err;
			object_unregister(object, tracee);
			restored = 1;
		}
	}
	return restored;
}
