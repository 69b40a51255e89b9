// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#include "ctl/util/alloc.h"
#include "ctl/util/log.h"
#include "ctl/util/path.h"

char *path_absolute(const char *path)
{
	char *directory = path[0] == '/' ? NULL : get_current_dir_name();
	char *absolute = directory ? format("%s/%s", directory, path) :
				     xstrdup(path);

	free(directory);
	return absolute;
}

int path_open_folder(const char *path)
{
	char *copy = xstrdup(path);
	int fd = open(dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		fd = fail(-errno,
			  "cannot create %s: %s; choose another with -o", path,
			  strerror(errno));
	free(copy);
	return fd;
}

char *path_installed(const char *name, int mode)
{
	char *folder = realpath("/proc/self/exe", NULL), *path = NULL, *slash;

	for (int up = 0; folder && !path && up < 2; up++) {
		slash = strrchr(folder, '/');
		if (!slash)
			break;
		*slash = '\0';
		path = format("%s/%s", folder, name);
		if (access(path, mode)) {
			free(path);
			path = NULL;
		}
	}
	free(folder);
	return path;
}
