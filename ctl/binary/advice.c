// SPDX-License-Identifier: GPL-2.0-or-later
/* Telling the user where the symbols of a stripped file are to be had. */
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#include "ctl/binary/image_private.h"

#define DPKG_LISTS "/var/lib/dpkg/info/*.list"
/* Advice is due if one function in this many has no name, and this many in all. */
#define MANY 10

static bool lists_path(const char *list, const char *path)
{
	/* Since /usr was merged, a package may list a file without that part. */
	const char *unmerged = strncmp(path, "/usr/", 5) ? path : path + 4;
	FILE *file = fopen(list, "re");
	bool found = false;
	char *line = NULL;
	size_t room;

	if (!file)
		return false;
	while (!found && getline(&line, &room, file) > 0) {
		line[strcspn(line, "\n")] = '\0';
		found = !strcmp(line, path) || !strcmp(line, unmerged);
	}
	free(line);
	fclose(file);
	return found;
}

/* A container's file may have the path of one of ours. */
static bool is_our_file(struct image *image)
{
	struct stat opened, ours;

	return !fstat(image_private(image)->file.fd, &opened) &&
	       !stat(image->path, &ours) && opened.st_ino == ours.st_ino &&
	       opened.st_dev == ours.st_dev;
}

/* The Debian package of the file's symbols, or NULL. */
static char *debug_package(struct image *image)
{
	char *package = NULL, *path;
	glob_t lists;

	if (!is_our_file(image) || glob(DPKG_LISTS, 0, NULL, &lists))
		return NULL;
	path = realpath(image->path, NULL);
	for (size_t i = 0; path && !package && i < lists.gl_pathc; i++) {
		char *name = basename(lists.gl_pathv[i]);

		if (!lists_path(lists.gl_pathv[i], path))
			continue;
		*(strchr(name, ':') ?: strrchr(name, '.')) = '\0';
		package = format("%s-%s", name,
				 strcmp(name, "libc6") ? "dbgsym" : "dbg");
	}
	free(path);
	globfree(&lists);
	return package;
}

char *image_symbols_advice(struct image *image)
{
	const char *urls = secure_getenv("DEBUGINFOD_URLS");
	char *package, *advice;
	u32 unnamed = 0;

	for (u32 i = 0; i < image->nr_functions; i++)
		unnamed += !image->functions[i].symbol;
	if (unnamed < MANY || unnamed < image->nr_functions / MANY)
		return NULL;

	package = debug_package(image);
	advice = format(
		"many functions in %s have no name; install %s, or %s",
		image->path, package ?: "its -dbgsym or -debuginfo package",
		urls && urls[0] ?
			"put its debug file in a folder of XTRACE_DEBUG_DIRS" :
			"set DEBUGINFOD_URLS to a server that has its symbols");
	free(package);
	return advice;
}
