// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Telling an idle XRay runtime from one that the program can set to work. The
 * runtime is linked whole, so its patching code is always there; what counts is
 * who refers to it. That needs no symbols: two of its strings mark its
 * functions, and the unwind index says where functions start.
 */
#include "ctl/binary/image_private.h"
#include "ctl/binary/risks.h"
#include "trampolines/x86_64/reference.h"

#define PATCHER_MARK "Failed mprotect: %d\n"
#define STARTER_MARK "XRAY_OPTIONS"
/* The runtime's entry points lie this near to the code that patches. */
#define NEIGHBOURHOOD (16 * 1024)
/* The reader of the options, __xray_init(), and __xray_register_dso(). */
#define STARTER_DEPTH 3
struct reference {
	/* 0 for a pointer in data, or in the table of exported symbols. */
	u64 from;
	u64 to;
};

struct function {
	u64 start;
	/* It is part of the start-up, or has been followed already. */
	bool settled;
};

struct survey {
	struct elf_file *file;
	/* What is sought: references to @size bytes from @start on. */
	u64 start;
	u64 size;
	VEC(struct reference) references;
	/* Those that start in that range, in order. */
	VEC(struct function) functions;
};

static void note(struct survey *survey, u64 from, u64 to)
{
	if (to - survey->start < survey->size)
		vec_push(&survey->references, (struct reference){ from, to });
}

static void survey_block(void *context, const struct elf_block *block)
{
	struct survey *survey = context;
	bool is_fixed = survey->file->header.e_type == ET_EXEC;

	for (size_t i = -block->address % sizeof(u64); i < block->size;
	     i += sizeof(u64)) {
		u64 pointer;

		memcpy(&pointer, block->bytes + i, sizeof(pointer));
		note(survey, 0, pointer);
	}
	for (size_t i = 0; block->is_code && i < block->size; i++) {
		const u8 *code = block->bytes + i;
		u64 address = block->address + i;

		if (x86_is_distance(code))
			note(survey, address,
			     x86_rel32_target(code, 4, address));
		else if (is_fixed)
			note(survey, address, x86_rel32_target(code, 4, -4ULL));
	}
}

static void find_references(struct survey *survey, u64 start, u64 size)
{
	survey->start = start;
	survey->size = size;
	survey->references.count = 0;
	elf_file_scan(survey->file, PF_R, survey_block, survey);
}

static void find_functions(struct survey *survey)
{
	size_t count;
	u64 *starts __free = elf_file_unwind_starts(survey->file, &count);

	for (size_t i = 0; i < count; i++)
		if (starts[i] - survey->start < survey->size)
			vec_push(&survey->functions,
				 (struct function){ .start = starts[i] });
}

/* NULL outside the neighbourhood. */
static struct function *function_around(struct survey *survey, u64 address)
{
	struct function *found = NULL;

	vec_for_each(function, &survey->functions)
		if (function->start <= address &&
		    address - survey->start < survey->size)
			found = function;
	return found;
}

static void settle_starters(struct survey *survey, u64 address, int depth)
{
	struct function *function = function_around(survey, address);

	if (!function || !depth)
		return;
	function->settled = true;
	vec_for_each(reference, &survey->references)
		if (reference->to == function->start)
			settle_starters(survey, reference->from, depth - 1);
}

static bool is_reachable(struct survey *survey, u64 address)
{
	struct function *function = function_around(survey, address);

	if (!function)
		return true;
	if (function->settled)
		return false;
	function->settled = true;
	vec_for_each(reference, &survey->references)
		if (reference->to == function->start &&
		    is_reachable(survey, reference->from))
			return true;
	return false;
}

/* Find the code that uses the string @mark. */
static void find_users(struct survey *survey, const char *mark)
{
	GElf_Shdr header;
	char *strings __free =
		elf_file_section(survey->file, ".rodata", &header) ?
			elf_file_load(survey->file, &header) :
			NULL;
	const char *at = strings ? memmem(strings, header.sh_size, mark,
					  strlen(mark) + 1) :
				   NULL;

	if (at)
		find_references(survey, header.sh_addr + (at - strings), 1);
}

static bool any_is_reachable(const struct survey *patchers, u64 centre)
{
	struct survey starters = { .file = patchers->file }, near = starters;
	bool reachable = false;

	find_users(&starters, STARTER_MARK);
	find_references(&near, centre - min(centre, NEIGHBOURHOOD),
			2 * NEIGHBOURHOOD);
	find_functions(&near);
	/* What the start-up patches, it patches before any thread runs it. */
	vec_for_each(use, &starters.references)
		settle_starters(&near, use->from, STARTER_DEPTH);
	vec_for_each(use, &patchers->references)
		reachable |= use->from && is_reachable(&near, use->from);

	vec_free(&starters.references);
	vec_free(&near.references);
	vec_free(&near.functions);
	return reachable;
}

bool image_can_reach_xray_patching(struct image *image)
{
	struct survey patchers = { .file = &image_private(image)->file };
	bool reachable = false;
	GElf_Shdr header;

	/* The runtime starts from there, and few other programs have one. */
	if (!elf_file_section(patchers.file, ".preinit_array", &header))
		return false;
	find_users(&patchers, PATCHER_MARK);
	vec_for_each(use, &patchers.references) {
		if (use->from) {
			reachable = any_is_reachable(&patchers, use->from);
			break;
		}
	}
	vec_free(&patchers.references);
	return reachable;
}
