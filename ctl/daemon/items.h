/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The lists of a rule file, as people type them. */
#ifndef CTL_DAEMON_ITEMS_H
#define CTL_DAEMON_ITEMS_H

#include "ctl/util/alloc.h"

enum item_kind {
	/* Globs, of functions or else of files and processes. */
	ITEM_FUNCTION,
	ITEM_PLACE,
	/* It has a syntax of its own, which the caller checks. */
	ITEM_OTHER,
};

struct items {
	VEC(char *) list;
};

/* Add those of @key's @value, at least one. The caller frees them, also on failure. */
int items_read(struct items *items, const char *key, const char *value,
	       enum item_kind kind);
/* Refuse a glob that is more likely a mistyped list than one function's. */
int item_check_function(const char *key, const char *item);
/* A copy without the spaces and the quotes around it. */
char *item_unquote(const char *text);

#endif
