/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How many rings a process gets, and how large. */
#ifndef XTRACE_RECORD_DRAIN_RING_SIZE_H
#define XTRACE_RECORD_DRAIN_RING_SIZE_H

#include "ctl/process/process.h"
#include "trampolines/arena.h"

/*
 * Set the number and size of @rings. A @requested size of 0 takes a share of
 * the memory that the @in_use bytes of the recorder's other rings leave over.
 * A process that @may_lock all its memory keeps the room to do so.
 */
int rings_choose_shape(const struct process *process, bool may_lock,
		       u32 requested, u64 in_use, struct xtrace_rings *rings);

#endif
