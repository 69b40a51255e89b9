/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process's memory mappings. */
#ifndef XTRACE_PROCESS_MAPS_H
#define XTRACE_PROCESS_MAPS_H

#include "ctl/binary/image.h"
#include "ctl/process/process.h"
#include "ctl/util/alloc.h"

struct mapping {
	u64 start;
	u64 end;
	u64 offset;
	u64 inode;
	dev_t device;
	bool writable;
	bool executable;
	bool shared;
	bool deleted;
	/* Unescaped, without " (deleted)"; "[heap]" and the like; or empty. */
	const char *path;
};

struct maps {
	/* In address order. */
	VEC(struct mapping) mappings;
	char *text;
};

/* Returns -ESRCH, silently, if the address space is gone. */
int maps_read(const struct process *process, struct maps *maps);
void maps_release(struct maps *maps);
const struct mapping *maps_find(const struct maps *maps, u64 address);

/*
 * Open the very file that @mapping maps, though it be deleted, replaced or in
 * another mount namespace; never another file of that name. Fails silently.
 */
int mapping_open(const struct process *process, const struct mapping *mapping);
/* The same as an image, for its symbols; NULL if it cannot be read. */
struct image *mapping_image(const struct process *process,
			    const struct mapping *mapping);
/* Whether @mapping is of the process's main program. */
bool mapping_is_program(const struct process *process,
			const struct mapping *mapping);

#endif
