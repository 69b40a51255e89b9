/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef XTRACE_RECORD_RESTORE_H
#define XTRACE_RECORD_RESTORE_H

#include "ctl/backend/backend.h"
#include "ctl/record/source/binary.h"

/*
 * Undo what a vanished tracer left in @process, or what it inherited from a
 * traced parent. The caller holds the process's claim. Returns how many objects
 * had been patched at some time, or a negative errno.
 */
int restore_process(const struct process *process,
		    const struct backend_ops *ops);
/* The same, reading no file again that is among @binaries. */
int restore_with(const struct process *process, const struct backend_ops *ops,
		 struct binaries *binaries);

/*
 * For a process that we never traced: refuses if its tracer may still be alive.
 * Only the ptrace backend leaves armed arenas or a memfd, and can remove them.
 */
int restore_leftovers(const struct process *process,
		      const struct backend_ops *ops);

#endif
