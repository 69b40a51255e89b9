/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Paths that must mean the same to another process. */
#ifndef XTRACE_UTIL_PATH_H
#define XTRACE_UTIL_PATH_H

char *path_absolute(const char *path);
/* A descriptor of the folder in which the output @path is to be made. */
int path_open_folder(const char *path);
/*
 * The file @name beside this program, as in the build folder, or beside its bin/.
 * NULL unless access() grants @mode.
 */
char *path_installed(const char *name, int mode);

#endif
