/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of an attachment's rings, and of those that others left behind. */
#ifndef XTRACE_BACKEND_PTRACE_RINGS_H
#define XTRACE_BACKEND_PTRACE_RINGS_H

#include "ctl/backend/backend.h"
#include "ctl/backend/ptrace/borrow.h"

/* Map @rings and set their address. Returns our descriptor of their file. */
int rings_create(struct lender *lender, struct xtrace_rings *rings);
/*
 * The same for those in @file, which a family shares. Returns 1 if the process has
 * other such rings too, and -EOPNOTSUPP, silently, if it cannot be given the file.
 */
int rings_share(struct lender *lender, struct xtrace_rings *rings, int file);

/* Disarm every arena in @maps. */
int rings_disarm(const struct process *process, const struct maps *maps);
/*
 * Take out all rings but those at @spared, and all spare copies of text. What is
 * taken out must be disarmed. If no thread can be had it stays, with a warning.
 */
int rings_remove(struct lender *lender, u64 spared);

/* Map @file here, and fault it in on both sides, while the target runs. */
int rings_populate(struct backend *backend, int file);

#endif
