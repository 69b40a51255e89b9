/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Giving a target memory, through a borrowed thread. */
#ifndef XTRACE_BACKEND_PTRACE_MAPPINGS_H
#define XTRACE_BACKEND_PTRACE_MAPPINGS_H

#include <sys/mman.h>

#include "ctl/backend/ptrace/borrow.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 0x0008U
#endif

#define MEMFD_FLAGS (MFD_CLOEXEC | MFD_ALLOW_SEALING)
#define NO_FILE	    UINT64_MAX
#define CODE	    (PROT_READ | PROT_EXEC)
#define DATA	    (PROT_READ | PROT_WRITE)
#define ANONYMOUS   (MAP_PRIVATE | MAP_ANONYMOUS)
#define UNSHARED    (MAP_PRIVATE | MAP_NORESERVE)
#define MOVE_TO	    (MREMAP_MAYMOVE | MREMAP_FIXED)

/* A mapping of a memfd. */
struct remote_mapping {
	/* Of the new file that the target is to create, or NULL to map ->file. */
	const char *name;
	u64 size;
	/* MAP_SHARED or UNSHARED. */
	u64 flags;
	bool is_inherited;
	/* In: what it replaces, which has the same size, or 0. Out: where it is. */
	u64 address;
	/* Our descriptor of the file. A new one is for the caller to close. */
	int file;
};

/*
 * A job for borrow(), on a struct remote_mapping. It returns -ESTALE if the target
 * cannot be given an existing file. If it fails, what was to be replaced stays.
 */
int remote_map(struct loan *loan, void *context);

/* For a job: whether a mapping of one of our files is still at just that place. */
bool remote_is_ours(const struct loan *loan, u64 start, u64 size);

/* Returns -EEXIST, silently, if the place is taken. */
int remote_map_arena(struct lender *lender, const struct xtrace_arena *arena);

#endif
