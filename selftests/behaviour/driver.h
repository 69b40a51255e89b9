/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Drives a backend as the recorder would. It stands between the two because the
 * tests and ctl/ each have a struct process. What returns an int returns the
 * backend's result; the rest fails the test.
 */
#ifndef XTRACE_SELFTESTS_BEHAVIOUR_DRIVER_H
#define XTRACE_SELFTESTS_BEHAVIOUR_DRIVER_H

#include <sys/types.h>

#include "trampolines/arena.h"

struct driver;

/* With rings. */
struct driver *driver_open(pid_t pid, bool kmod, enum xtrace_protocol protocol);
void driver_close(struct driver *driver);

/* A copy of @planned, where it is already or else in a new place. */
struct xtrace_arena *driver_place(struct driver *driver,
				  const struct xtrace_arena *planned);
/* These take what that returned. The first also arms it. */
int driver_add(struct driver *driver, struct xtrace_arena *arena);
int driver_patch(struct driver *driver, struct xtrace_arena *arena,
		 const __u8 *modes, __u8 *results);
int driver_remove(struct driver *driver, struct xtrace_arena *arena);

/* Visits all that was ever recorded. No ring may have been full. */
void driver_read(struct driver *driver,
		 void (*visit)(const struct xtrace_long_record *, void *),
		 void *context);

/* Restores every arena of detours from its table, and says how many it could. */
int driver_restore(pid_t pid, bool kmod);

#endif
