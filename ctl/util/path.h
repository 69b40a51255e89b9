/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Paths that must mean the same to another process. */
#ifndef XTRACE_UTIL_PATH_H
#define XTRACE_UTIL_PATH_H

char *path_absolute(const char *path);
/* A descriptor of the folder in which the output @path is to be made. */
int path_open_folder(const char *path);

#endif
