/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Matching the names of functions and objects against globs. */
#ifndef XTRACE_UTIL_GLOB_H
#define XTRACE_UTIL_GLOB_H

#include "ctl/util/alloc.h"

struct globs {
	VEC(const char *) patterns;
};

static inline bool glob_is_literal(const char *pattern)
{
	return !strpbrk(pattern, "*?[");
}

/* A copy of a demangled @name without its return type and parameters. */
char *bare_function_name(const char *name);
/* The same without template arguments, ABI tags and traits, for a terminal. */
char *short_function_name(const char *name);
/* Whether a short @name is of the C++ or Rust standard library, or a lambda's. */
bool is_library_glue(const char *name);

/*
 * Whether @pattern matches a function's demangled @name, with or without its
 * parameter list and template arguments, or its raw @symbol, which may be NULL.
 */
bool glob_matches_function(const char *pattern, const char *name,
			   const char *symbol);

/* One of a function's other symbols. */
struct alias {
	struct alias *next;
	const char *symbol;
};

/* The same for any of @aliases, which may be NULL. */
bool glob_matches_alias(const char *pattern, const struct alias *aliases);
/* A quick test that spares demangling: true if @pattern cannot match @symbol. */
bool glob_rules_out(const char *pattern, const char *symbol);
/* Matches the whole path or the file name. */
bool globs_match_object(const struct globs *globs, const char *path);
/* Whether it is of the C or C++ runtime, whose calls say little about a program. */
bool object_is_runtime(const char *path);

#endif
