// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/util/alloc.h"
#include "ctl/util/path.h"

char *path_absolute(const char *path)
{
	char *directory = path[0] == '/' ? NULL : get_current_dir_name();
	char *absolute = directory ? format("%s/%s", directory, path) :
				     xstrdup(path);

	free(directory);
	return absolute;
}
