/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Patching live text. The module and the ptrace backend share this, and differ
 * only in how they reach the target's memory.
 */
#ifndef XTRACE_PATCH_H
#define XTRACE_PATCH_H

#include "trampolines/arena.h"

struct xtrace_text;

/* One instruction to replace. It lies within a page. */
struct xtrace_change {
	__u64 address;
	__u32 group;
	__u8 size;
	/* Out: it was left alone, since @from was no longer there. */
	bool missed;
	__u8 from[8];
	__u8 to[8];
};

#define XTRACE_MAX_CHANGES 256

/*
 * read() and write() take a few bytes of the object's text or of its stubs, and
 * return -ENXIO if something else is mapped there now. Nothing may remap that
 * memory between two calls of pause() or sync(). Writes may be held back until
 * sync(), in any order, as long as read() sees them. They are of whole, aligned
 * units of XTRACE_CODE_UNIT bytes, and no thread may see part of a unit.
 */
struct xtrace_text_ops {
	int (*read)(struct xtrace_text *text, __u64 address, void *bytes,
		    size_t size);
	int (*write)(struct xtrace_text *text, __u64 address, const void *bytes,
		     size_t size);
	/* Optional: a chance to drop locks, or to give up. */
	int (*pause)(struct xtrace_text *text);
	/* Make every thread fetch instructions afresh. */
	int (*sync)(struct xtrace_text *text);
	/*
	 * For detours: make @changes, which are in rising order, such that no
	 * thread runs a part of one. They too may be held back until sync().
	 */
	int (*replace)(struct xtrace_text *text, struct xtrace_change *changes,
		       __u32 count);
	/* For detours: read a few bytes of any arena's stubs. */
	int (*peek)(struct xtrace_text *text, __u64 address, void *bytes,
		    size_t size);
};

struct xtrace_text {
	const struct xtrace_text_ops *ops;
	/* For detours: room for XTRACE_MAX_CHANGES. */
	struct xtrace_change *changes;
	/* No debugger holds the process, so any breakpoint is a uprobe's. */
	bool traps_are_uprobes;
};

/* Ask for @modes from site @first on. Returns -EINVAL having asked nothing. */
int xtrace_patch_request(struct xtrace_arena *arena, __u32 first, __u32 count,
			 const __u8 *modes);
/* Ask that all that was touched be pristine again. */
void xtrace_patch_request_restore(struct xtrace_arena *arena);

/*
 * Carry out what was asked, and set those sites' results. The text is fit to
 * run at every moment, also after an error.
 */
int xtrace_patch_apply(struct xtrace_arena *arena, struct xtrace_text *text);

/* No sled needs this many steps, unless something keeps undoing them. */
#define XTRACE_MAX_PASSES 16

/* One step of that for every sled. Returns 1 if some need another. */
int xtrace_patch_pass(struct xtrace_arena *arena, struct xtrace_text *text);
/* Drop what is still asked, and call those sites foreign. */
void xtrace_patch_give_up(struct xtrace_arena *arena);
/* What xtrace_patch_apply() does in an arena of detours. */
int xtrace_detours_apply(struct xtrace_arena *arena, struct xtrace_text *text);

/*
 * A uprobe that is removed puts back the file's first byte, whatever it found. So
 * restore the other bytes of each jump that has come under one, while nothing can
 * run them. Returns 1 if there was any.
 */
int xtrace_detours_yield(struct xtrace_arena *arena, struct xtrace_text *text);

#endif
