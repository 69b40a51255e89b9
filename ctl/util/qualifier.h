/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Choosing one of several functions of the same name, as NAME@QUALIFIER. A
 * qualifier is the function's object, its compilation unit, the end of its symbol
 * or its address, and a name may have several.
 */
#ifndef XTRACE_UTIL_QUALIFIER_H
#define XTRACE_UTIL_QUALIFIER_H

#include "ctl/util/alloc.h"

/* The unit of a function that other units can call. */
#define EXTERN_UNIT "extern"

struct function_place {
	const char *path;
	/* These two may be NULL. */
	const char *unit;
	const char *symbol;
	u64 address;
};

/* An object's file name without its version: "libz" for /lib/libz-1.3.so.1. */
char *object_stem(const char *path);

/*
 * Whether @matches accepts @pattern, or what is left of it without qualifiers that
 * fit @place.
 */
bool qualified_match(const char *pattern, const struct function_place *place,
		     bool (*matches)(const char *pattern, const void *context),
		     const void *context);

#endif
