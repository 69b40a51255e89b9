// SPDX-License-Identifier: GPL-2.0-or-later
/* A .NET assembly as a binary, made from the profiler's list of its methods. */
#include "ctl/record/source/dotnet/dotnet.h"

/* Exports want an address for each function. */
#define METHOD_SPACING 16

static bool has_strings(const char *listing, size_t size, u64 count)
{
	for (size_t i = 0; i < size; i++)
		count -= !listing[i];
	return size && !listing[size - 1] && !count;
}

static const char *next_string(const char *string)
{
	return string + strlen(string) + 1;
}

static struct image *make_image(const char *listing, u32 nr_methods)
{
	static const u8 kinds[XTRACE_NR_HOOKS] = {
		[XTRACE_HOOK_ENTER] = SLED_ENTRY,
		[XTRACE_HOOK_LEAVE] = SLED_EXIT,
		[XTRACE_HOOK_TAIL] = SLED_TAIL,
	};
	struct image *image = image_without_file(listing);
	const char *name = next_string(listing);

	image->nr_functions = nr_methods;
	image->nr_sleds = nr_methods * XTRACE_NR_HOOKS;
	image->functions = xcalloc(nr_methods, sizeof(*image->functions));
	image->sleds = xcalloc(image->nr_sleds, sizeof(*image->sleds));
	for (u32 i = 0; i < nr_methods; i++) {
		image->functions[i] = (struct image_function){
			.address = (u64)(i + 1) * METHOD_SPACING,
			.symbol = name,
			.xray_id = i + 1,
		};
		name = next_string(next_string(name));
	}
	for (u32 i = 0; i < image->nr_sleds; i++) {
		image->sleds[i].function = i / XTRACE_NR_HOOKS;
		image->sleds[i].kind = kinds[i % XTRACE_NR_HOOKS];
	}
	return image;
}

struct binary *binaries_get_assembly(struct binaries *binaries, char *listing,
				     size_t size, u32 nr_methods)
{
	struct binary *binary;

	if (nr_methods > XTRACE_MAX_SLEDS / XTRACE_NR_HOOKS ||
	    !has_strings(listing, size, 1 + 2 * (u64)nr_methods)) {
		free(listing);
		return NULL;
	}
	vec_for_each(known, &binaries->all) {
		if ((*known)->owner == &dotnet_source &&
		    (*known)->status.st_size == (off_t)size &&
		    !memcmp((*known)->data, listing, size)) {
			free(listing);
			return *known;
		}
	}

	binary = binaries_add_view(binaries, &dotnet_source, NULL,
				   make_image(listing, nr_methods));
	binary->status.st_size = (off_t)size;
	binary->signatures_follow_symbols = true;
	binary->data = listing;
	binary->free_data = free;
	return binary;
}
