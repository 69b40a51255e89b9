/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Choosing functions and objects by glob. */
#ifndef XTRACE_BINARY_FILTER_H
#define XTRACE_BINARY_FILTER_H

#include "ctl/binary/image.h"
#include "ctl/util/glob.h"

/* An empty @functions or @objects chooses all. */
struct filter {
	struct globs functions;
	struct globs excluded;
	struct globs objects;
};

/* A program's @command, which may be NULL, chooses it as its file's name does. */
bool filter_takes_object(const struct filter *filter, const char *path,
			 const char *command);
bool filter_takes_function(const struct filter *filter, struct image *image,
			   u32 function);
void filter_release(struct filter *filter);

/*
 * Say why @filter takes nothing from @images, with the nearest names. Returns
 * -ENOENT.
 */
int filter_fail_no_match(const struct filter *filter, struct image **images,
			 size_t nr_images);
/* The same if it takes none of the objects at @paths; else 0. */
int filter_fail_no_path(const struct filter *filter, const char *const *paths,
			size_t count);

#endif
