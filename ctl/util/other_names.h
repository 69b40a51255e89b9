/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The other functions that one body stands for: those that a linker or compiler has
 * folded into it, and its aliases. Its calls include theirs. Names that only a
 * toolchain would use are left out.
 */
#ifndef XTRACE_UTIL_OTHER_NAMES_H
#define XTRACE_UTIL_OTHER_NAMES_H

#include "ctl/util/glob.h"
#include "ctl/util/text.h"

/* A sorted list of all, or NULL if there are none. */
json_t *other_names_json(const char *symbol, const struct alias *aliases);
/* The same in brief, such as "a, b, c and 12 more", for the caller to free. */
char *other_names_text(const char *symbol, const struct alias *aliases);

#endif
