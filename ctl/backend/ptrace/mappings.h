/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Giving a target its arenas and rings, through a borrowed thread. */
#ifndef XTRACE_BACKEND_PTRACE_MAPPINGS_H
#define XTRACE_BACKEND_PTRACE_MAPPINGS_H

#include "ctl/backend/ptrace/inject.h"
#include "trampolines/arena.h"

/* Returns -EEXIST, silently, if the place is taken. */
int remote_map_arena(struct injector *injector,
		     const struct xtrace_arena *arena);

/*
 * Map @size bytes of a new file, in place of what is at *@address unless that is
 * 0. Children get the mapping if it is @inherited. Returns our own descriptor
 * of the file.
 */
int remote_map_rings(struct injector *injector, bool inherited, u64 size,
		     u64 *address);
/*
 * Put private zeroes in the rings' place, for writers that cannot be fenced. If
 * there is no memory for that, it returns -ENOMEM silently, and the rings stay.
 */
int remote_park_rings(struct injector *injector, u64 size, u64 address);
int remote_unmap(struct injector *injector, u64 size, u64 address);

/*
 * A sample of each kind of call that we inject, up to a NO_CALL. Its addresses
 * and descriptors are such that it does nothing.
 */
extern const struct system_call remote_calls[];

#endif
