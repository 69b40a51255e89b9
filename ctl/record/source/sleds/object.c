// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/source/sleds/object.h"

/* Reading DWARF would hold up the rings; this much is read beforehand. */
#define EARLY_SIGNATURES 1024

struct object *object_new(struct binary *binary, u64 bias, u64 inode)
{
	struct object *object = xcalloc(1, sizeof(*object));
	const struct image *image = binary->image;

	object->binary = binary;
	object->bias = bias;
	object_divide(object, inode);
	object->functions = xcalloc(image->nr_functions, sizeof(u8));
	object->modes = xcalloc(image->nr_sleds, sizeof(u8));
	for (u32 i = 0; i < image->nr_sleds; i++)
		if (image->sleds[i].kind < SLED_PAD)
			object->functions[image->sleds[i].function] =
				FUNCTION_PAIRED;
	return object;
}

static void object_free(struct object *object)
{
	for_each_part(part, object)
		free(part->placed.arena.sites);
	vec_free(&object->parts);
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
	object->nr_wanted = 0;
	for (u32 i = 0; i < binary->image->nr_functions; i++) {
		object->functions[i] &= ~FUNCTION_WANTED;
		if (taken && selection_takes(selection, binary, i)) {
			object->functions[i] |= FUNCTION_WANTED;
			object->nr_wanted++;
			selection_capture(selection, binary, i, false);
		}
	}
	describe_early(object, selection);
}

static bool is_live(const struct object *object, u32 sled)
{
	u32 function = object->binary->image->sleds[sled].function;

	return object->modes[sled] >= XTRACE_MODE_ON &&
	       object->functions[function] & FUNCTION_LIVE;
}

/* The ptrace backend leaves the results of its detach in the sites. */
static bool was_overwritten(const struct object *object)
{
	for_each_part(part, object) {
		const struct xtrace_arena *arena = &part->placed.arena;

		for (u32 i = 0; part->registered && i < arena->header.nr_sleds;
		     i++)
			if (arena->sites[i].result == XTRACE_RESULT_FOREIGN &&
			    is_live(object, part->first + i))
				return true;
	}
	return false;
}

struct object *objects_get(struct objects *objects,
			   const struct mapped_file *file)
{
	struct binary *binary = file->binary;
	struct object *found = NULL;
	u64 bias;

	if (!binary || !binary->image || !binary->image->nr_sleds ||
	    image_load_bias(binary->image, file->start, file->offset, &bias))
		return NULL;
	for_each_object(object, objects)
		if (object->binary == binary && object->bias == bias)
			found = object;
	if (!found) {
		found = object_new(binary, bias, file->inode);
		vec_push(&objects->list, found);
	}
	found->mapped = true;
	return found;
}

void objects_release(struct objects *objects, struct tracee *tracee)
{
	for_each_object(object, objects) {
		if (was_overwritten(object))
			tracee->is_overwritten = true;
		object_free(object);
	}
	vec_free(&objects->list);
}
