/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeping other tracers off the name of a trace while it is being recorded.
 *
 * A reservation is a lock on one byte of the folder, which the name chooses. It
 * needs no file, so a flight recorder can hold one before its first snapshot. It
 * holds between users and containers, and ends with its process.
 */
#ifndef XTRACE_UTIL_RESERVATION_H
#define XTRACE_UTIL_RESERVATION_H

#include "ctl/util/base.h"

/* All zeroes holds nothing. */
struct reservation {
	bool is_held;
	int folder;
};

/*
 * Reserve @path, and @with_numbers also @path.1, @path.2 and so on. False if
 * path_is_reserved(). Nothing is held for a device, or in a folder that cannot be
 * read or locked.
 */
bool reservation_take(struct reservation *reservation, const char *path,
		      bool with_numbers);
void reservation_release(struct reservation *reservation);

/* Whether any but @own, which may be NULL, has reserved @path or @path.old. */
bool path_is_reserved(const char *path, const struct reservation *own);
/* Say that it is. Returns -EBUSY. */
int fail_reserved(const char *path);

#endif
