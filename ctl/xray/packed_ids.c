// SPDX-License-Identifier: GPL-2.0-or-later
/* Ids as XRay's runtime packs them, and the mapping of their objects. */
#include "ctl/util/log.h"
#include "ctl/xray/xray.h"

#define MAX_OBJECTS	((1U << XRAY_OBJECT_BITS) - 1)
#define MAX_FUNCTION_ID (UINT32_MAX >> XRAY_OBJECT_BITS)

/* Object 0 is the executable: the first one, if the trace follows an exec. */
static void number_objects(const struct catalog *catalog, u32 *numbers,
			   struct xray_mapping *mapping)
{
	const struct catalog_object *objects = catalog->objects.items;
	size_t count = catalog->objects.count, first = 0;
	u32 next = 1;

	while (first < count && !objects[first].is_executable)
		first++;
	if (first < count)
		xray_mapping_add(mapping, 0, objects[first].path,
				 objects[first].build_id);
	for (size_t i = 0; i < count; i++) {
		numbers[i] = i == first ? 0 : next++;
		if (i != first)
			xray_mapping_add(mapping, numbers[i], objects[i].path,
					 objects[i].build_id);
	}
}

static int pack_ids(const struct catalog *catalog, const u32 *numbers, u32 *ids)
{
	vec_for_each(function, &catalog->functions) {
		u32 id = function->xray_id;

		if (id > MAX_FUNCTION_ID)
			return fail(
				-ERANGE,
				"%s has XRay id %u, and packed ids stop at %u; export without --packed-ids",
				function->name, id, MAX_FUNCTION_ID);
		*ids++ = id ? xray_pack_id(XRAY_OBJECT_BITS,
					   numbers[function->object], id) :
			      0;
	}
	return 0;
}

int xray_pack_ids(const struct catalog *catalog, u32 *ids,
		  struct xray_mapping *mapping)
{
	u32 numbers[MAX_OBJECTS];

	if (catalog->objects.count > MAX_OBJECTS)
		return fail(
			-ERANGE,
			"the trace has %zu objects, and packed ids allow %u; export without --packed-ids, or record with --object",
			catalog->objects.count, MAX_OBJECTS);
	mapping->object_bits = XRAY_OBJECT_BITS;
	number_objects(catalog, numbers, mapping);
	return pack_ids(catalog, numbers, ids);
}
