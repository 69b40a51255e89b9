/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A backend with which a process patches itself, to measure what tracing costs.
 * No thread may be in traced code while it patches, or when it closes.
 */
#ifndef XTRACE_BACKEND_SELF_H
#define XTRACE_BACKEND_SELF_H

#include "ctl/backend/backend.h"

extern const struct backend_ops self_backend;

/* process_open() for the calling process. */
int process_open_self(struct process *process);
/* Write into its read-only code. Fails silently. */
int self_write_code(const struct process *self, u64 address, const void *bytes,
		    size_t size);

#endif
