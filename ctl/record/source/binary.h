/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ELF files that traced processes map, each read once. */
#ifndef XTRACE_RECORD_SOURCE_BINARY_H
#define XTRACE_RECORD_SOURCE_BINARY_H

#include <sys/stat.h>

#include "ctl/binary/risks.h"
#include "ctl/process/maps.h"
#include "ctl/trace/catalog.h"

struct binary {
	/* NULL for a library without sleds, or a file that is not ELF. */
	struct image *image;
	char *path;
	struct stat status;
	/* Tells it from other files, for as long as it is not rebuilt. */
	u64 cookie;
	bool is_program;
	/* It can start a child that shares its memory but not its rseq area. */
	bool shares_memory;
	/* A bit for each enum risk. */
	u32 risks;
	/* The same file as uprobes see it, once asked for; and its first USDT probe. */
	struct binary *probed;
	bool sought_probes;
	u32 first_usdt;
	/* For the .NET profiler, its mailbox as linked; otherwise 0. */
	u64 mailbox;
	/* For a .NET assembly, what the profiler says of it; otherwise NULL. */
	char *listing;
	size_t listing_size;

	struct catalog *catalog;
	/* Its index there and its functions', each plus 1; 0 until needed. */
	u32 object;
	u32 *functions;
	/* By function, which of its details have been looked up. */
	u8 *described;
};

struct binaries {
	/* May be NULL, if no index is ever asked for. */
	struct catalog *catalog;
	VEC(struct binary *) files;
};

/* The file that @mapping maps; NULL if that cannot be opened. */
struct binary *binaries_get(struct binaries *binaries,
			    const struct process *process,
			    const struct mapping *mapping);
/* The same, with the functions that have no sleds; NULL too if it is not ELF. */
struct binary *binaries_get_probed(struct binaries *binaries,
				   const struct process *process,
				   const struct mapping *mapping);
/* Give the catalog the file and line of each function that it has. */
void binaries_describe(struct binaries *binaries);
void binaries_release(struct binaries *binaries);

static inline bool binary_has_sleds(const struct binary *binary)
{
	return binary->image && binary->image->nr_sleds;
}

/* Indexes into the catalog, which gains the entry on first use. */
u32 binary_object(struct binary *binary);
u32 binary_function(struct binary *binary, u32 function);
/* The same, but NO_FUNCTION if there is no entry yet. */
u32 binary_known_function(const struct binary *binary, u32 function);

/* Give the catalog what it takes to show the function's arguments. */
void binary_describe_signature(struct binary *binary, u32 function);

#endif
