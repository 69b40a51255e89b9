/* SPDX-License-Identifier: GPL-2.0-only */
/* What a process has mapped, read without any of the code under test. */
#ifndef SELFTESTS_LIB_MAPPINGS_H
#define SELFTESTS_LIB_MAPPINGS_H

#include <sys/types.h>

/* The lines of /proc/PID/maps that contain @part; "" counts them all. */
size_t count_mappings(pid_t pid, const char *part);

/* As strsep() on a maps file, but passes over the tracer's spare copies of text. */
char *next_mapping(char **rest);

/*
 * How many bytes of the executable mappings differ from their files. Mappings
 * of deleted and nameless files are left out, and so are the islands that stay
 * after detach: those that an arena's table lists, with just these bytes.
 */
size_t changed_text_bytes(pid_t pid);
size_t changed_text_bytes_with_islands(pid_t pid);

#endif
