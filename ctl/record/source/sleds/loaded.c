// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/source/sleds/loaded.h"
#include "ctl/util/log.h"

void loaded_init(struct loaded *loaded, struct binaries *binaries)
{
	*loaded = (struct loaded){
		.binaries = binaries,
		.sleds.ops = &loaded_sled_ops,
	};
}

void loaded_release(struct loaded *loaded)
{
	for_each_object(object, loaded)
		object_free(object);
	vec_free(&loaded->objects);
	vec_free(&loaded->sightings);
	site_map_reset(&loaded->sleds);
}

static struct object *object_at(struct loaded *loaded, struct binary *binary,
				const struct mapping *mapping)
{
	struct object *new;
	u64 bias;

	if (image_load_bias(binary->image, mapping->start, mapping->offset,
			    &bias))
		return NULL;
	for_each_object(object, loaded)
		if (object->binary == binary && object->bias == bias)
			return object;
	new = object_new(binary, bias, mapping->inode);
	vec_push(&loaded->objects, new);
	return new;
}

static bool is_still_mapped(const struct process *process,
			    const struct mapping *mapping)
{
	const struct mapping *now;
	struct maps maps;
	bool mapped;

	if (maps_read(process, &maps))
		return false;
	now = maps_find(&maps, mapping->start);
	mapped = now && now->inode == mapping->inode;
	maps_release(&maps);
	return mapped;
}

/* Returns false if the mapping went away meanwhile. */
static bool look_into(struct loaded *loaded, const struct process *process,
		      const struct mapping *mapping, struct object **object)
{
	struct binary *binary =
		binaries_get(loaded->binaries, process, mapping);

	if (binary && binary->is_program)
		loaded->program = binary;
	for (int risk = 0; binary && risk < NR_RISKS; risk++)
		if (binary->risks & BIT(risk))
			loaded->risks[risk] = binary->path;
	if (binary && binary_has_sleds(binary))
		*object = object_at(loaded, binary, mapping);
	if (binary)
		return true;

	if (!is_still_mapped(process, mapping))
		return false;
	if (strstr(mapping->path, ".so"))
		pr_warn("cannot read %s%s, so it is not traced; root can read it",
			mapping->path, mapping->deleted ? " (deleted)" : "");
	return true;
}

bool mapping_may_be_code(const struct mapping *mapping)
{
	return mapping->executable && !mapping->shared && mapping->inode &&
	       !strstr(mapping->path, XTRACE_ARENA_NAME);
}

static bool is_same(const struct sighting *a, const struct sighting *b)
{
	return a->start == b->start && a->offset == b->offset &&
	       a->inode == b->inode && a->device == b->device;
}

void loaded_scan(struct loaded *loaded, const struct process *process,
		 const struct maps *maps)
{
	__typeof__(loaded->sightings) old = loaded->sightings;
	size_t next = 0;

	memset(&loaded->sightings, 0, sizeof(loaded->sightings));
	for_each_object(object, loaded)
		object->mapped = false;

	vec_for_each(mapping, &maps->mappings) {
		struct sighting seen = { mapping->start, mapping->offset,
					 mapping->inode, mapping->device,
					 NULL };

		if (!mapping_may_be_code(mapping))
			continue;
		while (next < old.count && old.items[next].start < seen.start)
			next++;
		if (next < old.count && is_same(&old.items[next], &seen))
			seen.object = old.items[next].object;
		else if (!look_into(loaded, process, mapping, &seen.object))
			continue;
		if (seen.object)
			seen.object->mapped = true;
		vec_push(&loaded->sightings, seen);
	}
	vec_free(&old);
}

void loaded_doubt(struct loaded *loaded, const struct object *object)
{
	vec_for_each(sighting, &loaded->sightings)
		if (sighting->object == object)
			sighting->inode = 0;
}
