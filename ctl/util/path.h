/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A copy of @path that means the same in any working directory. */
#ifndef XTRACE_UTIL_PATH_H
#define XTRACE_UTIL_PATH_H

char *path_absolute(const char *path);

#endif
