/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What .eh_frame says about code: its extent, the depth of the stack at each
 * instruction, and where exceptions land. libdw answers such questions one
 * address at a time, on one thread, which is far too slow for a whole file.
 */
#ifndef XTRACE_BINARY_PLAN_UNWIND_H
#define XTRACE_BINARY_PLAN_UNWIND_H

#include "ctl/binary/plan/isa.h"
#include "ctl/binary/plan/text.h"

/*
 * A depth is how far the stack pointer has fallen since a function's entry. These
 * two mean that the frame is found by the frame pointer, or in some other way.
 */
#define DEPTH_FRAMED  (-1)
#define DEPTH_UNKNOWN (-2)

#define NO_OWNER UINT32_MAX

enum fde_kind {
	/* It starts as a call leaves the stack. */
	FDE_CALLABLE,
	/* It starts with a frame, so it can only be a part of a function. */
	FDE_FRAGMENT,
	/* A PLT, a signal trampoline, or the bottom of a stack. */
	FDE_FOREIGN,
};

/* A frame description entry: one stretch of code. */
struct fde {
	u64 address;
	const u8 *code;
	u32 size;
	u32 cie;
	/* Its call frame instructions. */
	const u8 *rules;
	u32 rules_size;
	enum fde_kind kind;
	u64 lsda;
	/* Why nothing about it can be trusted, or NULL. */
	const char *doubt;

	/* The planner fills in the rest. This is an index, or NO_OWNER. */
	u32 function;
	/* How much follows it, if all up to the next code is padding. */
	u32 padding;
	/* It has a return, or a jump that may leave it. */
	bool leaves;
	/* Why it must not be patched, or NULL. */
	const char *refusal;
};

struct unwind {
	const struct plan_isa *isa;
	VEC(struct cie) cies;
	/* In address order. They do not overlap, and each is within a section. */
	VEC(struct fde) fdes;
};

/* Returns NULL, or why the table cannot be read. Free @unwind either way. */
const char *unwind_read(struct unwind *unwind, const struct elf_file *file,
			const struct text *text, const struct plan_isa *isa);
void unwind_free(struct unwind *unwind);

static inline u64 fde_end(const struct fde *fde)
{
	return fde->address + fde->size;
}

/* The last one that starts at or before @address, or NULL. */
struct fde *unwind_fde_before(const struct unwind *unwind, u64 address);
/* The one that covers @address, or NULL. */
struct fde *unwind_fde_at(const struct unwind *unwind, u64 address);

/* The depth from @address up to the next row's. */
struct unwind_row {
	u64 address;
	s32 depth;
};

struct unwind_rows {
	struct unwind_row *items;
	size_t count;
	size_t capacity;
};

/* Replace @rows with those of @fde. Returns NULL, or why they are of no use. */
const char *unwind_rows(const struct unwind *unwind, const struct fde *fde,
			struct unwind_rows *rows);

/* Visit @fde's landing pads. Fails if its table is damaged, or if @visit does. */
bool unwind_landing_pads(const struct text *text, const struct fde *fde,
			 bool (*visit)(void *context, u64 address),
			 void *context);

#endif
