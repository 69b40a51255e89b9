/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * An arena is what xtrace adds to a process for one object, within jump range
 * of its sleds. A thread may be asleep in it, so it is never unmapped.
 *
 *	code	 header and trampolines	 r-x, private, of a file XTRACE_ARENA_NAME
 *	control	 where the rings are	 rw-, anonymous, wiped by fork
 *	stubs	 one per sled		 r-x, anonymous, written when first needed
 *
 * An arena of detours has the tracer's stubs instead, and ends with its table of
 * struct xtrace_detour, from which anyone can restore the text.
 *
 * Where a family of processes shares its rings, the code also holds a template of
 * the control page, from which a forked child arms itself at its first event. The
 * template is private, so no process can steer another's stores. It is never
 * cleared. Instead, shared rings are never unmapped: a vacant mapping takes their
 * place, in which no roster has the template's seed.
 */
#ifndef XTRACE_ARENA_H
#define XTRACE_ARENA_H

#include "arch.h"
#include "trampolines/freestanding.h"

/* /proc/PID/maps shows paths that contain these. */
#define XTRACE_ARENA_NAME  "xtrace-arena"
#define XTRACE_RINGS_NAME  "xtrace-rings"
#define XTRACE_PARKED_NAME "xtrace-parked"
#define XTRACE_SHARED_NAME "xtrace-shared"
#define XTRACE_VACANT_NAME "xtrace-vacant"
#define XTRACE_COPY_NAME   "xtrace-copy"

#define XTRACE_ARENA_CONTROL ((__u64)XTRACE_ARENA_PAGE)
#define XTRACE_ARENA_STUBS   (2 * XTRACE_ARENA_CONTROL)

#define XTRACE_ARENA_TEMPLATE (XTRACE_CODE_SIZE - 88)
#define XTRACE_TEMPLATE_SIZE  offsetof(struct xtrace_control, process_id)

/*
 * The probe point is an instruction that does nothing, and that the kernel can
 * emulate. A tracer puts a uprobe there to read the process's memory, which the
 * trampolines cannot do without risking a fault. A site in XTRACE_MODE_PROBED
 * calls it before writing its record, with four arguments: a ticket that the record
 * will have too, the info word, the function's stack pointer and the record's values.
 */
#define XTRACE_ARENA_PROBE (XTRACE_ARENA_TEMPLATE + XTRACE_TEMPLATE_SIZE)

#define XTRACE_ARENA_MAGIC 0x3161656361727478ULL /* "xtracea1" */

/* Every release reads other releases' headers, to keep sled numbers unique. */
struct xtrace_arena_header {
	__u64 magic;
	/*
	 * Of the sleds, the caller's cookie and the trampolines' code. With
	 * detours, it is the cookie itself.
	 */
	__u64 digest;
	__u64 size;
	__u32 first_number;
	/* How many numbers its records use, whether of sleds or of detours. */
	__u32 nr_sleds;
	__u32 protocol;
	__s32 rseq_offset;
	__s32 tid_offset;
	/* Both are 0 in an arena of sleds. */
	__u32 nr_detours;
	__u64 inode;
};

/*
 * To disarm, clear @nr_rings alone. Atomic writers take a change of @seed for a
 * change of all. To arm:
 *
 *	store @seed
 *	write barrier		(D, pairs with an atomic writer's before it
 *	store the other fields	    loads @seed again)
 *	store-release @nr_rings	(C, pairs with a writer's load of it)
 */
struct xtrace_control {
	__u32 nr_rings;
	/* Makes any head, even a spoilt one, the offset of a whole slot. */
	__u32 mask;
	__u64 rings;
	__u64 stride;
	__u64 seed;
	/* The tracer, and the inode number of its pid namespace. */
	__u32 owner_pid;
	__u32 owner_namespace;
	/* The site table. The seats lie just before it. */
	__u64 sites;
	__u32 nr_sites;
	__u32 padding;
	/* The next three are 0 unless the rings are shared. */
	__u64 roster;
	/* The address of the one @process_id that counts for all its arenas. */
	__u64 home;
	/* As the roster knows it. A child takes its first thread to record. */
	__u32 process_id;
	__u8 reserved[52];
	/* Raised by writers, and never reset. */
	__u64 strays;
	__u32 tickets;
	__u32 unused;
};

/*
 * What is switched as one: a sled, whose first two fields are a struct
 * xtrace_sled's, or a group of detours, which has no address, kind or stub.
 */
struct xtrace_site {
	__u64 address;
	union {
		__u8 kind;
		/* What detour.c has found of a group's bytes. */
		__u8 findings;
	};
	/* The enum xtrace_mode asked for and not yet reached, or KEEP. */
	__u8 goal;
	/* An enum xtrace_result, of the last request. */
	__u8 result;
	/* Not known to be pristine. */
	__u8 touched;
	/* Its stub's offset in the arena. */
	__u32 stub;
};

struct xtrace_arena {
	struct xtrace_arena_header header;
	__u64 address;
	/* The lowest and the highest address that its jumps must reach. */
	__u64 low;
	__u64 high;
	/* xtrace_arena_sites() of them. */
	struct xtrace_site *sites;

	/* Only with detours: header.nr_detours of them, and their stubs. */
	struct xtrace_detour *detours;
	__u32 nr_groups;
	__u32 stubs_size;
	__u8 *stubs;
	/* The sites' goals come from xtrace_patch_request_restore(). */
	bool restoring;
};

static inline bool xtrace_arena_has_detours(const struct xtrace_arena *arena)
{
	return arena->header.nr_detours;
}

static inline __u32 xtrace_arena_sites(const struct xtrace_arena *arena)
{
	return xtrace_arena_has_detours(arena) ? arena->nr_groups :
						 arena->header.nr_sleds;
}

/* The types of record that an entry and an exit write in an enum xtrace_mode. */
static inline __u32 xtrace_mode_entry_type(__u8 mode)
{
	if (mode == XTRACE_MODE_FIRST_ARG)
		return XTRACE_RECORD_ENTER_FIRST_ARG;
	if (mode == XTRACE_MODE_PROBED)
		return XTRACE_RECORD_ENTER_VALUES | XTRACE_RECORD_PROBED;
	return mode == XTRACE_MODE_VALUES ? XTRACE_RECORD_ENTER_VALUES :
					    XTRACE_RECORD_ENTER;
}

static inline __u32 xtrace_mode_exit_type(__u8 mode)
{
	if (mode == XTRACE_MODE_PROBED)
		return XTRACE_RECORD_EXIT_VALUES | XTRACE_RECORD_PROBED;
	return mode == XTRACE_MODE_VALUES ? XTRACE_RECORD_EXIT_VALUES :
					    XTRACE_RECORD_EXIT;
}

/* The stretches of text that its sleds or detours cover, in rising order. */
struct xtrace_span {
	__u64 start;
	__u64 end;
};

static inline __u32 xtrace_arena_spans(const struct xtrace_arena *arena)
{
	return arena->header.nr_detours ?: arena->header.nr_sleds;
}

struct xtrace_span xtrace_arena_span(const struct xtrace_arena *arena,
				     __u32 index);

static inline bool xtrace_is_user_address(__u64 address, __u32 alignment)
{
	return address == (unsigned long)address && !(address >> 63) &&
	       !(address & (alignment - 1));
}

/* Where in the arena the table of detours starts. */
static inline __u64 xtrace_arena_table(const struct xtrace_arena_header *header)
{
	return header->size -
	       (__u64)header->nr_detours * sizeof(struct xtrace_detour);
}

/*
 * Check a sled table and lay out its stubs. The caller has set each site's
 * address and kind, and the header's numbers, protocol and offsets; this fills
 * in the rest of both. Returns -EINVAL for a bad table, -E2BIG past a limit.
 */
int xtrace_arena_plan(struct xtrace_arena *arena, __u64 cookie);

/*
 * Size an arena of detours, before there are any bytes. The caller has set
 * ->stubs_size, ->low, ->high, and all of the header but for the magic, the
 * digest and the size. Returns -EOPNOTSUPP on ARM32, or fails as above.
 */
int xtrace_arena_plan_detours(struct xtrace_arena *arena, __u64 cookie);

/* Whether jumps span ->low, ->high and an arena at @address. */
bool xtrace_arena_reaches(const struct xtrace_arena *arena, __u64 address);

/* Write the XTRACE_CODE_SIZE bytes that start the arena. */
void xtrace_arena_render(const struct xtrace_arena *arena, void *code);
/* Whether the code @found in a process is as @rendered, but for the template and a probe. */
bool xtrace_arena_code_matches(const __u8 *found, const __u8 *rendered);

/* The shape of an attachment's rings. */
struct xtrace_rings {
	__u32 protocol;
	__u32 nr_rings;
	__u32 ring_size;
	__u32 nr_sites;
	/* Random. */
	__u64 seed;
	/* In the target. */
	__u64 address;
	/* They have a roster, and children inherit them. */
	bool is_shared;
	/* If so, these are as in struct xtrace_control. */
	__u32 process_id;
	__u64 home;
};

static inline __u64 xtrace_rings_stride(const struct xtrace_rings *rings)
{
	return (__u64)XTRACE_RING_DATA + rings->ring_size;
}

/*
 * Where in the mapping the site table starts. Before it are the seats: the one at
 * a thread's id, modulo their number, holds that id xor the ring that the thread
 * last wrote to. A writer whose seat says otherwise stamps its record, which
 * keeps a thread's unstamped records in order when it moves between CPUs.
 */
static inline __u64 xtrace_rings_sites(const struct xtrace_rings *rings)
{
	return xtrace_rings_stride(rings) * rings->nr_rings +
	       XTRACE_NR_SEATS * sizeof(__u32);
}

static inline __u64 xtrace_rings_sites_end(const struct xtrace_rings *rings)
{
	return xtrace_rings_sites(rings) +
	       (rings->nr_sites + 1) * sizeof(__u32);
}

/* Where shared rings have their roster. */
static inline __u64 xtrace_rings_roster(const struct xtrace_rings *rings)
{
	return (xtrace_rings_sites_end(rings) + 127) & ~127ULL;
}

/* Round this up to whole pages. */
static inline __u64 xtrace_rings_size(const struct xtrace_rings *rings)
{
	if (!rings->is_shared)
		return xtrace_rings_sites_end(rings);
	return xtrace_rings_roster(rings) + sizeof(struct xtrace_roster);
}

/* Call it before arming each arena: the first becomes the process's home. */
static inline void xtrace_rings_set_home(struct xtrace_rings *rings,
					 const struct xtrace_arena *arena)
{
	if (rings->is_shared && !rings->home)
		rings->home = arena->address + XTRACE_ARENA_CONTROL +
			      offsetof(struct xtrace_control, process_id);
}

static inline struct xtrace_ring *
xtrace_ring_at(const struct xtrace_rings *rings, void *memory, __u32 cpu)
{
	return (void *)((__u8 *)memory + xtrace_rings_stride(rings) * cpu);
}

bool xtrace_rings_valid(const struct xtrace_rings *rings);
/* Set up ring @cpu in zeroed @memory. */
void xtrace_ring_init(const struct xtrace_rings *rings, void *memory,
		      __u32 cpu);
/* Mark @size bytes from @position on as vacant at that position. */
void xtrace_ring_vacate(const struct xtrace_rings *rings,
			struct xtrace_ring *ring, __u32 position, __u32 size);
/* The seed as rings and control pages hold it. */
__u64 xtrace_rings_seed(const struct xtrace_rings *rings);

/* What an armed control page holds, but for the owner and the strays. */
void xtrace_control_init(struct xtrace_control *control,
			 const struct xtrace_rings *rings);

#endif
