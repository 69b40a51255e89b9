// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/target/image_private.h"
#include "ctl/target/risks.h"
#include "trampolines/x86_64/reference.h"

/* Constant arguments are loaded within this many bytes of their call. */
#define CALL_SPAN 32

struct bytes {
	const char *start;
	size_t size;
};

/* clang-format off */
#define BYTES(text) { text, sizeof(text) - 1 }
/* clang-format on */

static const struct fatal_call {
	const char *function;
	struct bytes first;
	struct bytes second;
} fatal_calls[] = {
	/* PR_SET_TSC with PR_TSC_SIGSEGV, and PR_SET_SECCOMP with mode 1. */
	{ "prctl", BYTES(X86_FIRST_IS("\x1a", "\0")),
	  BYTES(X86_SECOND_IS("\2")) },
	{ "prctl", BYTES(X86_FIRST_IS("\x16", "\0")),
	  BYTES(X86_SECOND_IS("\1")) },
	/* SYS_prctl with PR_SET_TSC, and SYS_seccomp with the strict mode. */
	{ "syscall", BYTES(X86_FIRST_IS("\x9d", "\0")),
	  BYTES(X86_SECOND_IS("\x1a")) },
	{ "syscall", BYTES(X86_FIRST_IS("\x3d", "\1")),
	  BYTES(X86_SECOND_IS_ZERO X86_THIRD_IS_ZERO) },
};

struct search {
	struct image *image;
	const struct fatal_call *call;
	bool found;
};

static bool leads_to(struct image *image, u64 address, const u8 *code,
		     const char *function)
{
	const char *symbol;
	bool through_slot;
	__u64 target;
	u64 own;

	if (!x86_decode_call(code, address, &target, &through_slot))
		return false;
	symbol = image_import_at(image, target, through_slot);
	if (symbol)
		return !strcmp(symbol, function);
	return !image_find_symbol(image, function, &own) && own == target;
}

/* How far from @code, in @direction, the nearest such call is; or CALL_SPAN. */
static int distance_to_call(const struct search *search, u64 address,
			    const u8 *code, s64 direction)
{
	int i = 1;

	while (i < CALL_SPAN &&
	       !leads_to(search->image, address + i * direction,
			 code + i * direction, search->call->function))
		i++;
	return i;
}

/* @code, at @address, loads the first argument. */
static bool is_call(const struct search *search, u64 address, const u8 *code)
{
	const struct bytes *second = &search->call->second;
	int before, after;

	if (!memmem(code - CALL_SPAN, 2 * CALL_SPAN, second->start,
		    second->size))
		return false;
	/* An earlier call's arguments may be as near. */
	before = distance_to_call(search, address, code, -1);
	after = distance_to_call(search, address, code, 1);
	return after < CALL_SPAN && memmem(code - before, before + after,
					   second->start, second->size);
}

static void search_block(void *context, const struct elf_block *block)
{
	struct search *search = context;
	const struct bytes *first = &search->call->first;
	const u8 *end = block->bytes + block->size + first->size - 1;

	for (const u8 *at = block->bytes;
	     block->is_code && !search->found &&
	     (at = memmem(at, end - at, first->start, first->size));
	     at++)
		search->found = is_call(
			search, block->address + (at - block->bytes), at);
}

static bool can_stop_counter(struct image *image, bool is_program)
{
	struct search search = { .image = image };

	for (size_t i = 0; i < ARRAY_SIZE(fatal_calls) && !search.found; i++) {
		search.call = &fatal_calls[i];
		if (image_uses(image, is_program, search.call->function))
			elf_file_scan(&image_private(image)->file, PF_X,
				      search_block, &search);
	}
	return search.found;
}

u32 image_risks(struct image *image, bool is_program)
{
	u32 risks = 0;

	if (image_uses(image, is_program, "mlockall"))
		risks |= BIT(RISK_LOCKS_ALL);
	/* Elsewhere XRay writes only behind our branch, and then replaces it. */
	if (image_private(image)->file.header.e_machine != EM_X86_64)
		return risks;
	if (is_program && image_can_reach_xray_patching(image))
		risks |= BIT(RISK_PATCHES_ITSELF);
	if (can_stop_counter(image, is_program))
		risks |= BIT(RISK_STOPS_COUNTER);
	return risks;
}
