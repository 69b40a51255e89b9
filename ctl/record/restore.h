/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef XTRACE_RECORD_RESTORE_H
#define XTRACE_RECORD_RESTORE_H

#include "ctl/backend/backend.h"

/*
 * Undo what a vanished tracer left in @process, or what it inherited from a
 * traced parent. The caller holds the process's claim. Returns how many objects
 * had been patched at some time, or a negative errno.
 */
int restore_process(const struct process *process,
		    const struct backend_ops *ops);

#endif
