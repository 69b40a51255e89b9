// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>

#include "ctl/util/log.h"
#include "ctl/util/path.h"
#include "ctl/xray/xray.h"

struct mapped_object {
	/* NULL if its path is unknown. */
	struct image *image;
	u32 in_catalog;
	/* By XRay id. */
	struct map functions;
};

struct xray_map {
	char *path;
	struct catalog *catalog;
	/* Without object bits for a binary: its ids are not packed. */
	struct xray_mapping mapping;
	/* By object id, each opened when an event first names it. */
	struct map objects;
	/* From a map in YAML, by id; and the catalog's object for them. */
	struct map listed;
	u32 listing;
	/* The catalog's object for unknown ids. */
	u32 unknown;
	u32 nr_unknown;
};

static struct mapped_object *add_object(struct xray_map *map, u32 id,
					struct image *image)
{
	struct mapped_object *object = xcalloc(1, sizeof(*object));

	map_put(&map->objects, id, object);
	if (!image)
		return object;
	object->image = image;
	object->in_catalog = catalog_add_object(map->catalog, image->path,
						image->build_id, id == 0);
	for (u32 i = 0; i < image->nr_functions; i++)
		if (image->functions[i].xray_id)
			map_put(&object->functions, image->functions[i].xray_id,
				&image->functions[i]);
	return object;
}

static void free_object(void *value)
{
	struct mapped_object *object = value;

	image_close(object->image);
	map_release(&object->functions, NULL);
	free(object);
}

/* Returns -ENOEXEC, silently, for a file that is not ELF. */
static int open_binary(struct xray_map *map)
{
	int fd = open_regular(AT_FDCWD, map->path);
	struct image *image;
	char *absolute __free = NULL;
	int err;

	if (fd == -ENOEXEC)
		return fail(
			-EINVAL,
			"%s is not a regular file; give -m a binary, an instrumentation map or an object mapping",
			map->path);
	if (fd < 0)
		return fail(fd, "cannot open %s: %s", map->path, strerror(-fd));
	absolute = realpath(map->path, NULL);
	err = image_open(fd, absolute ?: map->path, NULL, &image);
	if (err)
		return err;
	add_object(map, 0, image);
	return image->nr_functions ? 0 : image_fail_no_sleds(image, NULL);
}

static int open_listing(struct xray_map *map)
{
	int err = xray_listing_read(map->path, &map->listed);

	if (!err)
		map->listing =
			catalog_add_object(map->catalog, map->path, "", false);
	return err;
}

int xray_map_open(const char *path, struct catalog *catalog,
		  struct xray_map **result)
{
	struct xray_map *map = xcalloc(1, sizeof(*map));
	int err;

	map->path = xstrdup(path);
	map->catalog = catalog;
	err = open_binary(map);
	if (err == -ENOEXEC)
		err = open_listing(map);
	if (err == -ENOEXEC)
		err = xray_mapping_read(path, &map->mapping);
	if (err) {
		xray_map_close(map);
		return err;
	}
	*result = map;
	return 0;
}

static int find_object(struct xray_map *map, u32 id,
		       struct mapped_object **object)
{
	struct image *image = NULL;

	*object = map_get(&map->objects, id);
	if (*object)
		return 0;
	vec_for_each(listed, &map->mapping.objects) {
		int err = listed->id == id ? xray_object_open(listed, &image) :
					     0;

		if (err)
			return err;
	}
	*object = add_object(map, id, image);
	return 0;
}

static u32 add_unknown(struct xray_map *map, u32 id)
{
	char name[16];

	if (!map->nr_unknown++)
		map->unknown = catalog_add_object(map->catalog, "", "", false);
	snprintf(name, sizeof(name), "#%d", (s32)id);
	return catalog_add_function(map->catalog, map->unknown, 0, 0, name);
}

static u32 add_known(struct xray_map *map, const struct mapped_object *object,
		     const struct image_function *function)
{
	u32 in_image = function - object->image->functions, line = 0;
	const char *file =
		image_function_source(object->image, in_image, &line);
	char *signature __free =
		image_function_signature(object->image, in_image);
	u32 index = catalog_add_function(map->catalog, object->in_catalog,
					 function->xray_id, function->address,
					 function->symbol);

	catalog_set_unit(map->catalog, index, function->unit);
	catalog_describe_function(map->catalog, index, file, line, signature);
	return index;
}

int xray_map_add(struct xray_map *map, u32 id)
{
	u32 bits = map->mapping.object_bits;
	const struct image_function *function;
	const struct xray_listed_function *listed = map_get(&map->listed, id);
	struct mapped_object *object;
	int err;

	if (listed)
		return catalog_add_function(
			map->catalog, map->listing, 0, listed->address,
			listed->name[0] ? listed->name : NULL);
	err = find_object(map, xray_id_object(bits, id), &object);
	if (err)
		return err;
	function = map_get(&object->functions, xray_id_function(bits, id));
	return function ? add_known(map, object, function) :
			  add_unknown(map, id);
}

void xray_map_close(struct xray_map *map)
{
	if (map->nr_unknown)
		pr_warn("%s does not know %u of the log's functions, shown as #ID; if it is not the program that wrote the log, all names are wrong, and libraries need a mapping",
			map->path, map->nr_unknown);
	map_release(&map->objects, free_object);
	map_release(&map->listed, free);
	xray_mapping_release(&map->mapping);
	free(map->path);
	free(map);
}
