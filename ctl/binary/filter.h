/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Choosing functions and objects by glob. */
#ifndef XTRACE_BINARY_FILTER_H
#define XTRACE_BINARY_FILTER_H

#include "ctl/binary/image.h"
#include "ctl/util/alloc.h"

struct globs {
	VEC(const char *) patterns;
};

/* A copy of a demangled @name without its return type and parameters. */
char *bare_function_name(const char *name);

/*
 * Whether @pattern matches a function's demangled @name, with or without its
 * parameter list and template arguments, or its raw @symbol, which may be NULL.
 */
bool glob_matches_function(const char *pattern, const char *name,
			   const char *symbol);
bool globs_match_function(const struct globs *globs, struct image *image,
			  u32 function);
/* Matches the whole path or the file name. */
bool globs_match_object(const struct globs *globs, const char *path);

/* An empty @functions or @objects chooses all. */
struct filter {
	struct globs functions;
	struct globs excluded;
	struct globs objects;
};

bool filter_takes_object(const struct filter *filter, const char *path);
bool filter_takes_function(const struct filter *filter, struct image *image,
			   u32 function);
void filter_release(struct filter *filter);

/*
 * Say why @filter takes nothing from @images, with the nearest names. Returns
 * -ENOENT.
 */
int filter_fail_no_match(const struct filter *filter, struct image **images,
			 size_t nr_images);

#endif
