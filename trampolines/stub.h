/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the stubs of every architecture have in common. */
#ifndef XTRACE_STUB_H
#define XTRACE_STUB_H

#include "trampolines/sled.h"

static inline __u64 xtrace_stub_address(const struct xtrace_edit *edit)
{
	return edit->arena->address + edit->site->stub;
}

static inline __u64 xtrace_sled_end(const struct xtrace_edit *edit)
{
	return edit->site->address + xtrace_sled_shape(edit->site->kind)->size;
}

/* The record types that the site's goal asks for. */
static inline __u32 xtrace_entry_type(const struct xtrace_edit *edit)
{
	return xtrace_mode_entry_type(edit->site->goal);
}

static inline __u32 xtrace_exit_type(const struct xtrace_edit *edit)
{
	return xtrace_mode_exit_type(edit->site->goal);
}

static inline __u32 xtrace_info(const struct xtrace_arena *arena, __u32 type,
				__u32 index)
{
	return type << 24 | (arena->header.first_number + index);
}

static inline __u32 xtrace_stub_info(const struct xtrace_edit *edit, __u32 type)
{
	return xtrace_info(edit->arena, type, edit->site - edit->arena->sites);
}

/*
 * Make @bytes the site's stub, unless it has another. A thread may be asleep in
 * a stub, so once it is written only the record's type, @type_at, may change. A
 * tracer that was killed may have written any part of it.
 */
static inline bool xtrace_stub_store(struct xtrace_edit *edit,
				     const void *bytes, __u32 size,
				     __u32 type_at)
{
	const __u8 *wanted = bytes;

	for (__u32 i = 0; i < size; i++)
		if (edit->stub[i] && edit->stub[i] != wanted[i] && i != type_at)
			return false;
	memcpy(edit->stub, wanted, size);
	return true;
}

#endif
