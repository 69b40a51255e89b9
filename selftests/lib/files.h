/* SPDX-License-Identifier: GPL-2.0-only */
/* Finding, reading and writing files. Paths come back absolute. */
#ifndef SELFTESTS_LIB_FILES_H
#define SELFTESTS_LIB_FILES_H

#include <stddef.h>

/* A file under build/, found from the test's own place there. */
char *build_path(const char *name);

/* A program or library built from selftests/targets/. */
char *target_path(const char *name);

/* A file of the source tree. */
char *source_path(const char *name);

/* The whole file, with a NUL after it. @size may be NULL. */
char *file_read(const char *path, size_t *size);
void file_write(const char *path, const void *data, size_t size);

#endif
