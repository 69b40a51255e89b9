// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/image_private.h"
#include "ctl/binary/risks.h"

/* Constant arguments are loaded within this many bytes of their call. */
#define CALL_SPAN 32

struct search {
	struct image *image;
	const struct xtrace_constant_call *call;
	bool found;
};

static bool leads_to(struct image *image, u64 address, const u8 *code,
		     const char *function)
{
	const char *symbol;
	bool through_slot;
	__u64 target;
	u64 own;

	if (!image->isa->decode_call(code, address, &target, &through_slot))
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
	const struct xtrace_bytes *second = &search->call->second;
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
	const struct xtrace_bytes *first = &search->call->first;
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

	for (search.call = image->isa->counter_calls;
	     search.call && search.call->function && !search.found;
	     search.call++) {
		if (image_uses(image, is_program, search.call->function))
			elf_file_scan(&image_private(image)->file, PF_X,
				      search_block, &search);
	}
	return search.found;
}

u32 image_risks(struct image *image, bool is_program)
{
	u32 risks = 0;

	/* An emulator may have mapped another machine's code. */
	if (!image->isa)
		return 0;
	if (image_uses(image, is_program, "mlockall"))
		risks |= BIT(RISK_LOCKS_ALL);
	/* Elsewhere XRay writes only behind our branch, and then replaces it. */
	if (is_program && image->isa->elf_machine == EM_X86_64 &&
	    image_can_reach_xray_patching(image))
		risks |= BIT(RISK_PATCHES_ITSELF);
	if (can_stop_counter(image, is_program))
		risks |= BIT(RISK_STOPS_COUNTER);
	return risks;
}
