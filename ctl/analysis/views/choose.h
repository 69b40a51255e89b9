/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Choosing a trace's functions by the names that a user typed. */
#ifndef XTRACE_ANALYSIS_VIEWS_CHOOSE_H
#define XTRACE_ANALYSIS_VIEWS_CHOOSE_H

#include "ctl/trace/catalog.h"
#include "ctl/util/glob.h"

/*
 * Set @chosen to an allocated flag for each of the catalog's functions, or to
 * NULL if there are no @globs. A glob that matches nothing is an error, which
 * gives the nearest names.
 */
int choose_functions(const struct catalog *catalog, const struct globs *globs,
		     bool **chosen);
/* The same for one glob. If it is some function's very name, only that. */
int choose_function(const struct catalog *catalog, const char *glob,
		    bool **chosen);

#endif
