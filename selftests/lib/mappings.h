/* SPDX-License-Identifier: GPL-2.0-only */
/* What a process has mapped, read without any of the code under test. */
#ifndef SELFTESTS_LIB_MAPPINGS_H
#define SELFTESTS_LIB_MAPPINGS_H

#include <sys/types.h>

/* The lines of /proc/PID/maps that contain @part; "" counts them all. */
size_t count_mappings(pid_t pid, const char *part);

/*
 * How many bytes of the executable mappings differ from their files. Mappings
 * of deleted and nameless files are left out.
 */
size_t changed_text_bytes(pid_t pid);

#endif
