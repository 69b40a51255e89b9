/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeping the catalog of an endless flight recording small. What has ended is
 * forgotten once the history no longer reaches back to it, and the index of such a
 * process is used again. Each snapshot has its own copy of the catalog, and of the
 * events of only one owner of each index.
 */
#ifndef XTRACE_RECORD_POLICY_FORGET_H
#define XTRACE_RECORD_POLICY_FORGET_H

#include "ctl/trace/catalog.h"

/* All zeroes has forgotten nothing. */
struct forgetting {
	/* When each was first missed, by process and thread id, or 0 for the process. */
	struct map missed;
	VEC(u32) vacant;
};

/* @alive has keys like those of @missed. No event before @horizon is kept. */
void forgetting_review(struct forgetting *forgetting, struct catalog *catalog,
		       const struct map *alive, u64 now, u64 horizon);
/* As catalog_add_process(). */
u32 forgetting_add_process(struct forgetting *forgetting,
			   struct catalog *catalog, u32 pid, const char *comm);
void forgetting_release(struct forgetting *forgetting);

#endif
