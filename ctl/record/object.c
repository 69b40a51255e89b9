// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/object.h"
#include "ctl/util/log.h"

/* Reading DWARF would hold up the rings; this much is read beforehand. */
#define EARLY_SIGNATURES 1024
/* The target may map something between our look and our request. */
#define PLACEMENT_TRIES 8

struct object *object_new(struct binary *binary, u64 bias, u64 inode)
{
	struct object *object = xcalloc(1, sizeof(*object));
	const struct image *image = binary->image;

	object->binary = binary;
	object->bias = bias;
	object->placed.cookie = binary->cookie;
	object->placed.inode = inode;
	object->functions = xcalloc(image->nr_functions, sizeof(u8));
	object->modes = xcalloc(image->nr_sleds, sizeof(u8));
	for (u32 i = 0; i < image->nr_sleds; i++)
		if (image->sleds[i].kind < SLED_PAD)
			object->functions[image->sleds[i].function] =
				FUNCTION_PAIRED;
	return object;
}

void object_free(struct object *object)
{
	free(object->placed.arena.sites);
	free(object->modes);
	free(object->functions);
	free(object);
}

static void describe_early(struct object *object,
			   const struct selection *selection)
{
	const struct image *image = object->binary->image;
	u32 count = 0;

	for (u32 i = 0; i < image->nr_sleds && count < EARLY_SIGNATURES; i++) {
		const struct image_sled *sled = &image->sleds[i];

		if (object->functions[sled->function] & FUNCTION_WANTED &&
		    selection_mode(selection, sled->kind) > XTRACE_MODE_ON) {
			binary_describe_signature(object->binary,
						  sled->function);
			count++;
		}
	}
}

void object_choose(struct object *object, const struct selection *selection)
{
	struct binary *binary = object->binary;
	bool taken = selection_takes_binary(selection, binary);

	object->chosen = true;
	/* The profiler's gate is not the user's to choose. */
	if (binary->mailbox)
		return;
	object->nr_wanted = 0;
	for (u32 i = 0; i < binary->image->nr_functions; i++) {
		object->functions[i] &= ~FUNCTION_WANTED;
		if (taken && selection_takes(selection, binary, i)) {
			object->functions[i] |= FUNCTION_WANTED;
			object->nr_wanted++;
		}
	}
	describe_early(object, selection);
}

int object_plan(struct object *object, const struct xtrace_arena_header *like)
{
	struct xtrace_arena *arena = &object->placed.arena;
	const struct image *image = object->binary->image;
	int err;

	if (!arena->sites)
		arena->sites = xcalloc(image->nr_sleds, sizeof(*arena->sites));
	for (u32 i = 0; i < image->nr_sleds; i++) {
		arena->sites[i].address =
			image->sleds[i].address + object->bias;
		arena->sites[i].kind = image->sleds[i].kind;
	}
	arena->header.nr_sleds = image->nr_sleds;
	arena->header.protocol = like->protocol;
	arena->header.rseq_offset = like->rseq_offset;
	arena->header.tid_offset = like->tid_offset;

	err = xtrace_arena_plan(arena, object->placed.cookie);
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

static int add_to_backend(struct object *object, struct backend *backend)
{
	int err = backend->ops->add_object(backend, &object->placed);

	if (err)
		return err;
	object->registered = true;
	object->numbered = true;
	/* An earlier tracer, or a parent's, may have left any sled live. */
	memset(object->modes,
	       object->placed.reuse ? XTRACE_MODE_KEEP : XTRACE_MODE_OFF,
	       object->binary->image->nr_sleds);
	return 0;
}

int object_reuse(struct object *object, struct backend *backend,
		 const struct known_arena *known)
{
	object->placed.reuse = true;
	object->placed.arena.address = known->address;
	object->placed.arena.header.first_number = known->header.first_number;
	return add_to_backend(object, backend);
}

int object_check_numbers(const struct object *object,
			 const struct arenas *arenas, pid_t pid)
{
	if (object->binary->image->nr_sleds <=
	    XTRACE_MAX_SLEDS - arenas->next_number)
		return 0;
	return fail(
		-E2BIG,
		"cannot trace %s: process %d has used up its %u sled numbers; only a restart frees them",
		object->binary->path, pid, XTRACE_MAX_SLEDS);
}

static int add_new_arena(struct object *object, struct backend *backend,
			 struct arenas *arenas, struct maps *maps)
{
	const struct process *process = backend->process;
	struct xtrace_arena *arena = &object->placed.arena;
	const char *path = object->binary->path;
	int err = object_check_numbers(object, arenas, process->pid);

	if (err)
		return err;
	object->placed.reuse = false;
	arena->header.first_number = arenas->next_number;

	for (int i = 0; i < PLACEMENT_TRIES; i++) {
		if (arena_place(process, maps, arena))
			break;
		err = add_to_backend(object, backend);
		if (!err)
			arenas_add(arenas, arena);
		if (err != -EEXIST)
			return err;
		maps_release(maps);
		err = maps_read(process, maps);
		if (err)
			return err;
	}
	return fail(
		-ENOSPC,
		"cannot trace %s: process %d has no free addresses within jump range of it; leave it out with --object",
		path, process->pid);
}

int object_register(struct object *object, struct backend *backend,
		    struct arenas *arenas, struct maps *maps)
{
	const struct known_arena *known =
		arenas_match(arenas, &object->placed.arena.header);
	int err = known ? object_reuse(object, backend, known) : -ESTALE;

	if (err != -ESTALE)
		return err;
	return add_new_arena(object, backend, arenas, maps);
}

void object_unregister(struct object *object, struct backend *backend)
{
	backend->ops->remove_object(backend, &object->placed);
	object->registered = false;
	object->sentinel = 0;
	object->nr_live = 0;
	for (u32 i = 0; i < object->binary->image->nr_functions; i++)
		object->functions[i] &= ~FUNCTION_FOREIGN;
}

bool object_lost_its_text(const struct object *object,
			  const struct process *process)
{
	u64 bytes;

	if (!object->sentinel)
		return false;
	return process_read(process, object->sentinel, &bytes, sizeof(bytes)) ||
	       bytes != object->sentinel_bytes;
}
