// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/image.h"
#include "ctl/trace/symbolize.h"

static int compare_places(const void *left, const void *right, void *context)
{
	const struct catalog_function *functions = context;
	const struct catalog_function *a = &functions[*(const u32 *)left];
	const struct catalog_function *b = &functions[*(const u32 *)right];

	return cmp_int(a->object, b->object) ?: cmp_int(a->address, b->address);
}

/* @indexes are of one object's functions, by address. */
static void name_functions(struct catalog *catalog, const u32 *indexes,
			   size_t count)
{
	const struct catalog_function *entries = catalog->functions.items;
	const struct catalog_object *object =
		&catalog->objects.items[entries[indexes[0]].object];
	struct image_function *functions;
	struct image *image;

	if (image_open_symbols(object->build_id, object->path, &image))
		return;
	functions = xcalloc(count, sizeof(*functions));
	for (size_t i = 0; i < count; i++)
		functions[i].address = entries[indexes[i]].address;
	image_name_functions(image, functions, count);
	for (size_t i = 0; i < count; i++)
		if (functions[i].symbol)
			catalog_name_function(catalog, indexes[i],
					      functions[i].symbol);
	free(functions);
	image_close(image);
}

void symbolize_catalog(struct catalog *catalog)
{
	struct catalog_function *entries = catalog->functions.items;
	u32 *unnamed = xcalloc(catalog->functions.count, sizeof(*unnamed));
	size_t count = 0;

	for (size_t i = 0; i < catalog->functions.count; i++)
		if (!entries[i].symbol)
			unnamed[count++] = i;
	qsort_r(unnamed, count, sizeof(*unnamed), compare_places, entries);

	for (size_t first = 0, next = 1; first < count; next++) {
		if (next < count && entries[unnamed[next]].object ==
					    entries[unnamed[first]].object)
			continue;
		name_functions(catalog, unnamed + first, next - first);
		first = next;
	}
	free(unnamed);
}
