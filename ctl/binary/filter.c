// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/filter.h"
#include "ctl/util/log.h"
#include "ctl/util/nearest.h"

static bool globs_match_function(const struct globs *globs, struct image *image,
				 u32 function)
{
	vec_for_each(pattern, &globs->patterns)
		if (image_function_matches(image, function, *pattern))
			return true;
	return false;
}

static bool globs_match_command(const struct globs *globs, const char *command)
{
	/* A long name reaches us cut short. */
	vec_for_each(pattern, &globs->patterns)
		if (!strncmp(basename(*pattern), command, COMM_LENGTH))
			return true;
	return globs_match_object(globs, command);
}

bool filter_takes_object(const struct filter *filter, const char *path,
			 const char *command)
{
	return !filter->objects.patterns.count ||
	       globs_match_object(&filter->objects, path) ||
	       (command && globs_match_command(&filter->objects, command));
}

static bool is_chosen(const struct filter *filter, struct image *image,
		      u32 function)
{
	return !filter->functions.patterns.count ||
	       globs_match_function(&filter->functions, image, function);
}

bool filter_takes_function(const struct filter *filter, struct image *image,
			   u32 function)
{
	return is_chosen(filter, image, function) &&
	       !globs_match_function(&filter->excluded, image, function);
}

void filter_release(struct filter *filter)
{
	vec_free(&filter->functions.patterns);
	vec_free(&filter->excluded.patterns);
	vec_free(&filter->objects.patterns);
}

static int fail_with_nearest(const char *what, const struct globs *globs,
			     struct nearest *nearest)
{
	char *names __free = nearest_finish(nearest);

	return fail(-ENOENT, "no %s matches '%s'%s; %s%s", what,
		    globs->patterns.items[0],
		    globs->patterns.count > 1 ? " or the other patterns" : "",
		    names ? "nearest: " : "see 'xtracectl list'", names ?: "");
}

static int fail_no_object(const struct filter *filter, struct image **images,
			  size_t nr_images)
{
	struct nearest nearest = { .wanted =
					   filter->objects.patterns.items[0] };

	for (size_t i = 0; i < nr_images; i++)
		if (images[i]->nr_functions)
			nearest_offer(&nearest, basename(images[i]->path));
	return fail_with_nearest("object", &filter->objects, &nearest);
}

int filter_fail_no_path(const struct filter *filter, const char *const *paths,
			size_t count)
{
	struct nearest nearest = {};

	for (size_t i = 0; i < count; i++)
		if (filter_takes_object(filter, paths[i], NULL))
			return 0;
	if (!count)
		return 0;
	nearest.wanted = filter->objects.patterns.items[0];
	for (size_t i = 0; i < count; i++)
		nearest_offer(&nearest, basename(paths[i]));
	return fail_with_nearest("object", &filter->objects, &nearest);
}

static int fail_no_function(const struct filter *filter, struct image **images,
			    size_t nr_images)
{
	struct nearest nearest = {
		.wanted = filter->functions.patterns.items[0],
	};

	for (size_t i = 0; i < nr_images; i++) {
		struct image *image = images[i];

		if (!filter_takes_object(filter, image->path, image->command))
			continue;
		for (u32 f = 0; f < image->nr_functions; f++) {
			char *name __free = bare_function_name(
				image_function_name(image, f));

			nearest_offer(&nearest, name);
		}
	}
	return fail_with_nearest("function", &filter->functions, &nearest);
}

int filter_fail_no_match(const struct filter *filter, struct image **images,
			 size_t nr_images)
{
	bool any_object = false;

	for (size_t i = 0; i < nr_images; i++) {
		if (!filter_takes_object(filter, images[i]->path,
					 images[i]->command))
			continue;
		for (u32 f = 0; f < images[i]->nr_functions; f++) {
			any_object = true;
			if (is_chosen(filter, images[i], f))
				return fail(
					-ENOENT,
					"--exclude removes every chosen function; exclude fewer");
		}
	}
	if (!any_object && filter->objects.patterns.count)
		return fail_no_object(filter, images, nr_images);
	if (filter->functions.patterns.count)
		return fail_no_function(filter, images, nr_images);
	return fail(-ENOENT, "no function can be traced; see 'xtracectl list'");
}
