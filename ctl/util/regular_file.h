/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Opening for reading what a target may have put in place. A FIFO would block
 * and a device might act, so anything but a regular file is left unopened and
 * gives -ENOEXEC. These return a descriptor, or fail silently.
 */
#ifndef XTRACE_UTIL_REGULAR_FILE_H
#define XTRACE_UTIL_REGULAR_FILE_H

int open_regular(int dir, const char *path);
/* As a process whose root is @root, under @dir, would find @path. */
int open_regular_in_root(int dir, const char *root, const char *path);

#endif
