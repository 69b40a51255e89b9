// SPDX-License-Identifier: GPL-2.0-or-later
#include <fnmatch.h>

#include "ctl/process/unit.h"
#include "ctl/util/alloc.h"

/* Below the unit, names are chosen by its user, or by the container that it is. */
bool cgroup_is_in_unit(const char *path, const char *pattern)
{
	char *copy __free = xstrdup(path + (*path == '/')), *rest = copy, *name;
	char *service __free = format("%s.service", pattern);

	while ((name = strsep(&rest, "/")) && strchr(name, '.')) {
		/* So systemd escapes a name that the kernel might use. */
		name += *name == '_';
		if (!fnmatch(pattern, name, FNM_NOESCAPE) ||
		    !fnmatch(service, name, FNM_NOESCAPE))
			return true;
		if (fnmatch("*.slice", name, 0))
			break;
	}
	return false;
}
