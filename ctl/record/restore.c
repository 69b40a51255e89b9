// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/process/claim.h"
#include "ctl/record/restore.h"
#include "ctl/record/source/sleds/loaded.h"

static int restore_through(struct object *object, struct object_part *part,
			   struct backend *backend,
			   const struct known_arena *known)
{
	const struct selection nothing = {};
	int err = object_reuse(object, part, backend, known);

	if (err)
		return err;
	err = object_switch(object, backend, &nothing, NULL, CHANGE_BY_USER);
	object_unregister(object, backend);
	return err;
}

/* It has an arena for each write protocol that it was traced with. */
static int restore_part(struct object *object, struct object_part *part,
			struct backend *backend, const struct arenas *arenas)
{
	const struct xtrace_arena_header *planned = &part->placed.arena.header;
	int restored = 0;

	vec_for_each(known, &arenas->known) {
		const struct xtrace_arena_header *header = &known->header;
		int err;

		if (header->nr_sleds != planned->nr_sleds)
			continue;
		if (planned->protocol != header->protocol &&
		    object_plan(object, header))
			continue;
		if (planned->digest != header->digest)
			continue;
		err = restore_through(object, part, backend, known);
		if (err && err != -ESTALE && err != -ENXIO)
			return err;
		restored |= !err;
	}
	return restored;
}

static int restore_object(struct object *object, struct backend *backend,
			  const struct arenas *arenas)
{
	int restored = 0;

	for_each_part(part, object) {
		int result = restore_part(object, part, backend, arenas);

		if (result < 0)
			return result;
		restored |= result;
	}
	return restored;
}

static int restore_objects(const struct process *process,
			   const struct backend_ops *ops, struct loaded *loaded,
			   const struct arenas *arenas)
{
	struct backend *backend;
	int err, count = 0;

	err = ops->open(process, &backend);
	if (err)
		return err;
	for_each_object(object, loaded) {
		err = restore_object(object, backend, arenas);
		if (err < 0)
			break;
		count += err;
	}
	if (err >= 0)
		err = ops->detach(backend);
	ops->close(backend);
	return err ?: count;
}

/* A tracer may die after it maps the rings and before the first arena. */
static bool has_rings(const struct maps *maps, const char *name)
{
	vec_for_each(mapping, &maps->mappings)
		if (strstr(mapping->path, name))
			return true;
	return false;
}

int restore_with(const struct process *process, const struct backend_ops *ops,
		 struct binaries *binaries)
{
	struct loaded loaded;
	struct arenas arenas;
	struct maps maps;
	int result = maps_read(process, &maps);

	if (result)
		return result;
	arenas_find(process, &maps, &arenas);
	if (arenas.known.count || has_rings(&maps, XTRACE_RINGS_NAME)) {
		loaded_init(&loaded, binaries);
		loaded_scan(&loaded, process, &maps);
		result = restore_objects(process, ops, &loaded, &arenas);
		loaded_release(&loaded);
	}
	arenas_release(&arenas);
	maps_release(&maps);
	return result;
}

int restore_process(const struct process *process,
		    const struct backend_ops *ops)
{
	struct binaries binaries = {};
	int result = restore_with(process, ops, &binaries);

	binaries_release(&binaries);
	return result;
}

int restore_leftovers(const struct process *process,
		      const struct backend_ops *ops)
{
	const struct known_arena *armed;
	struct arenas arenas;
	struct maps maps;
	int err = maps_read(process, &maps);

	if (err)
		return err;
	arenas_find(process, &maps, &arenas);
	armed = arenas_armed(&arenas);
	if (armed)
		err = claim_check_owner(process, &armed->control);
	if (armed || has_rings(&maps, "/memfd:" XTRACE_RINGS_NAME))
		ops = &ptrace_backend;
	arenas_release(&arenas);
	maps_release(&maps);
	return err ?: restore_process(process, ops);
}
