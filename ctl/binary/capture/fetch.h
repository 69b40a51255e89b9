/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A compiled expression: a register, and a bounded list of loads. The BPF programs
 * include this too.
 */
#ifndef XTRACE_BINARY_CAPTURE_FETCH_H
#define XTRACE_BINARY_CAPTURE_FETCH_H
#include <linux/types.h>

/* For one function. */
#define FETCH_MAX_VALUES 8
#define FETCH_MAX_LOADS	 8
/* In bytes: of one text, of one that has no length, and of a function's together. */
#define FETCH_MAX_TEXT	   1024
#define FETCH_DEFAULT_TEXT 256
#define FETCH_ALL_TEXT	   4096

/* A path's source that is the function's stack pointer. */
#define FETCH_STACK 0xff
/* The most bytes of registers that an entry or an exit has. */
#define FETCH_REGISTER_BYTES 128

struct fetch_path {
	/* Where it starts in the registers, as an event's data has them. */
	__u8 source;
	__u8 nr_loads;
	/* In bytes. Earlier loads take a whole word. */
	__u8 last_size;
	/* Which bits of the result count. */
	__u8 shift;
	__u8 width;
	__u8 is_signed;
	/* Added before each load, and at the very end. */
	__s32 offsets[FETCH_MAX_LOADS];
	__s32 addend;
};

struct fetch {
	struct fetch_path value;
	/* If @has_length, how many bytes the text has at most. */
	struct fetch_path length;
	/* Otherwise that is this, which may be all ones. */
	__u32 max_length;
	/* Unless it is 0, the value is the address of text, of which to keep this much. */
	__u16 text_limit;
	__u8 has_length;
};

/* What BPF has read for a fetch. Its bytes follow, padded to a multiple of 8. */
struct fetched {
	/* FETCH_FAILED if it could not be read. Text may go on past a NUL. */
	__u32 size;
	/* The text's length at most, which may be far more than was to be read. */
	__u32 max_length;
};

#define FETCH_FAILED 0xffffffffU

/* What a path yields, from the @word that its last load or its source gave. */
static inline __u64 fetch_finish(const struct fetch_path *path, __u64 word)
{
	__u32 unused = (64 - path->width) & 63;

	word = word >> (path->shift & 63) << unused;
	if (path->is_signed)
		return ((__s64)word >> unused) + path->addend;
	return (word >> unused) + path->addend;
}

static inline int fetch_reads_memory(const struct fetch *fetch)
{
	return fetch->text_limit || fetch->value.nr_loads;
}

#endif
