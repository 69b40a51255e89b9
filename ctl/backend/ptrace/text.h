/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Patching text while all threads run. The patch engine works on a cache of the
 * target's pages, which then go back in one of two ways:
 *
 * Sleds are written in place. Each step of theirs is safe under running threads, as
 * long as every CPU has seen one before the next comes. No thread is borrowed.
 *
 * A detour replaces a live instruction, which no store can do safely. So a patched
 * copy of the text is moved over the original; see swap.h.
 */
#ifndef XTRACE_BACKEND_PTRACE_TEXT_H
#define XTRACE_BACKEND_PTRACE_TEXT_H

#include "ctl/backend/ptrace/object.h"

/* No mapping starts or ends inside one, whatever the size of real pages. */
#define TEXT_PAGE 4096U

struct text_page {
	u64 address;
	u32 dirty_start;
	u32 dirty_end;
	/* As it was read, and as it is to be. */
	u8 old[TEXT_PAGE];
	u8 bytes[TEXT_PAGE];
};

struct patching {
	struct lender *lender;
	/* Read when they are first needed. */
	struct maps maps;
	/* The process's objects, by handle. */
	struct map objects;
};

/* Make sure of ->maps. */
int patching_read_maps(struct patching *patching);

/*
 * Go on with what was asked of @object's sites: switch its detours, or move its
 * sleds one step. Its ->passes_left is 0 when all is done, and after an error.
 */
int object_advance(struct object *object, struct patching *patching);

#endif
