/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What each architecture provides. Its arch.h defines:
 *
 * XTRACE_ARENA_PAGE	   a multiple of every page size
 * XTRACE_CODE_SIZE	   of the trampolines
 * XTRACE_CODE_UNIT	   how many bytes of code must be stored as one
 * XTRACE_JUMP_RANGE	   how far a sled and its stub may be apart
 * XTRACE_SLED_MAX	   the largest sled, with its lookahead
 * XTRACE_STUB_MAX	   the largest stub
 * XTRACE_STUB_ROW	   stubs are packed in rows of this many bytes
 * XTRACE_HAS_DETOURS	   whether it has the part of detour.h that writes code
 * XTRACE_HAS_SITE_TABLE   whether its writers obey the site table, and enrol
 * XTRACE_ATOMIC_WIDTH	   how many bytes the atomic protocol swaps at once
 * XTRACE_ATOMIC_KNOWS_CPU whether that protocol picks rings by CPU
 */
#ifndef XTRACE_SLED_H
#define XTRACE_SLED_H

#include "trampolines/arena.h"

struct xtrace_sled_shape {
	__u8 size;
	/* How many bytes after the sled decide what its stub does. */
	__u8 lookahead;
	__u8 stub_size;
	/* The stub keeps bytes that restoring the sled needs. */
	bool stub_has_original;
};

/* NULL for a kind that the architecture lacks. */
const struct xtrace_sled_shape *xtrace_sled_shape(__u8 kind);
/* Where in a row @site's stub has to start. */
__u8 xtrace_stub_column(const struct xtrace_site *site);

/* A copy of one sled and its stub, to be edited and written back. */
struct xtrace_edit {
	const struct xtrace_arena *arena;
	const struct xtrace_site *site;
	__u8 sled[XTRACE_SLED_MAX];
	__u8 stub[XTRACE_STUB_MAX];
};

enum xtrace_step {
	XTRACE_STEP_FOREIGN,
	/* Another step follows, once every thread has seen this one. */
	XTRACE_STEP_MORE,
	XTRACE_STEP_LAST,
};

/*
 * Move the sled one step toward its site's goal. Each step is safe to store
 * unit by unit, in any order, while threads run the sled.
 */
enum xtrace_step xtrace_sled_step(struct xtrace_edit *edit);

/* Whether the first 8 @bytes of a sled of @kind lead to a stub. */
bool xtrace_sled_is_live(__u8 kind, const void *bytes);

/* Where in @arena the .NET profiler's hooks go, which have no sleds. */
struct xtrace_method_entries {
	__u64 call;
	__u64 event;
};

struct xtrace_method_entries
xtrace_method_entries(const struct xtrace_arena *arena);

/* The XTRACE_CODE_SIZE bytes of trampolines for @arena's kind and protocol. */
const __u8 *xtrace_code_for(const struct xtrace_arena *arena);
/* Make a copy of them work in @arena. */
void xtrace_code_relocate(const struct xtrace_arena *arena, __u8 *code);

static inline void xtrace_add64(__u8 *field, __u64 addend)
{
	__u64 value;

	memcpy(&value, field, sizeof(value));
	value += addend;
	memcpy(field, &value, sizeof(value));
}

#endif
