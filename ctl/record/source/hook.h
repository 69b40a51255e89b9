/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A hook is one detour with a hand-written stub, in an arena of its own. */
#ifndef XTRACE_RECORD_SOURCE_HOOK_H
#define XTRACE_RECORD_SOURCE_HOOK_H

#include "ctl/backend/backend.h"

struct tracee;

struct hook_kind {
	/* Tells its stub from every other, so it changes when the stub does. */
	u64 cookie;
	/* How many site numbers the stub uses; at least 1. */
	u32 nr_sites;
	/* The offset in the stub that the detour leads to. */
	u32 entry;
};

struct hook {
	/* The owner sets these, and all of the detour but its new bytes. */
	struct hook_kind kind;
	struct xtrace_detour detour;
	u32 stub_size;
	/* Write the stub into @arena's ->stubs. */
	void (*emit)(struct hook *hook, struct xtrace_arena *arena);

	struct backend_object placed;
	struct xtrace_site site;
	bool is_open;
};

/*
 * Connect, map the rings and patch. It stays so until the backend detaches, and must
 * not move. Fails as tracee_add_object() does, and with -EBUSY, silently, if
 * something else has changed the code.
 */
int hook_open(struct hook *hook, struct tracee *tracee);

/* An heir's code is patched already, so take the detour from its parent's hook. */
bool hook_inherit(struct hook *hook, const struct tracee *tracee);
/* The parent's hook for the arena @known, if that is one which an heir keeps. */
const struct hook *hook_inherited(const struct tracee *tracee,
				  const struct known_arena *known);

static inline bool hook_has_site(const struct hook *hook, u32 number)
{
	return hook->is_open &&
	       number == hook->placed.arena.header.first_number;
}

static inline u64 hook_control_page(const struct hook *hook)
{
	return hook->placed.arena.address + XTRACE_ARENA_CONTROL;
}

#endif
