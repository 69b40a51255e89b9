// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/choose.h"
#include "ctl/util/log.h"
#include "ctl/util/nearest.h"

static int fail_no_match(const struct catalog *catalog, const char *glob)
{
	struct nearest nearest = { .wanted = glob };
	char *names;

	vec_for_each(function, &catalog->functions) {
		char *name = bare_function_name(function->name);

		nearest_offer(&nearest, name);
		free(name);
	}
	names = nearest_finish(&nearest);
	fail(-ENOENT, "no function in the trace matches '%s'; %s%s", glob,
	     names ? "nearest: " : "see 'xtracectl report'", names ?: "");
	free(names);
	return -ENOENT;
}

static bool mark_matches(const struct catalog *catalog, const char *glob,
			 bool exactly, bool *chosen)
{
	bool any = false;

	for (size_t i = 0; i < catalog->functions.count; i++) {
		const struct catalog_function *function =
			&catalog->functions.items[i];

		if (exactly ? !strcmp(glob, function->name) :
			      glob_matches_function(glob, function->name,
						    function->symbol))
			any = chosen[i] = true;
	}
	return any;
}

int choose_functions(const struct catalog *catalog, const struct globs *globs,
		     bool **chosen)
{
	*chosen = NULL;
	if (globs->patterns.count)
		*chosen = xcalloc(catalog->functions.count, sizeof(bool));
	vec_for_each(glob, &globs->patterns)
		if (!mark_matches(catalog, *glob, false, *chosen))
			return fail_no_match(catalog, *glob);
	return 0;
}

int choose_function(const struct catalog *catalog, const char *glob,
		    bool **chosen)
{
	*chosen = xcalloc(catalog->functions.count, sizeof(bool));
	if (mark_matches(catalog, glob, true, *chosen) ||
	    mark_matches(catalog, glob, false, *chosen))
		return 0;
	return fail_no_match(catalog, glob);
}
