// SPDX-License-Identifier: GPL-2.0-or-later
#include <elfutils/libdwelf.h>

#include "ctl/binary/elf/debug_file.h"
#include "ctl/binary/image_private.h"

#define SCOPE_DEPTH_LIMIT 64

struct described_function {
	/* 0 if it has no DIE. */
	Dwarf_Off die;
	/* The linker folded several functions into this one. */
	bool ambiguous;
	char *path;
};

struct debug_info {
	Dwarf *dwarf;
	/* What dwz moved into a file that several objects share. */
	struct elf_file shared_file;
	Dwarf *shared;
	struct described_function *functions;
	u32 nr_functions;
};

/*
 * Left to itself, libdw would open whatever path the file names, and map it.
 * Returns false if the DWARF depends on a file that is not there.
 */
static bool open_shared_dwarf(struct image *image, struct debug_info *info)
{
	struct debug_query query = { .root = image_private(image)->root };
	const void *id;
	ssize_t size =
		dwelf_dwarf_gnu_debugaltlink(info->dwarf, &query.path, &id);
	char *build_id __free = NULL;

	if (size <= 0)
		return !size;
	build_id = build_id_text(id, size);
	query.build_id = build_id;
	query.link = basename(query.path);
	if (!debug_file_open(&query, &info->shared_file))
		info->shared = dwarf_begin_elf(info->shared_file.elf,
					       DWARF_C_READ, NULL);
	if (info->shared)
		dwarf_setalt(info->dwarf, info->shared);
	return info->shared;
}

/* Every unit that uses an inline function describes the one copy. */
static bool is_same_function(struct debug_info *info, Dwarf_Off known,
			     Dwarf_Die *die)
{
	Dwarf_Die first;

	return dwarf_offdie(info->dwarf, known, &first) &&
	       !strcmp(die_linkage_name(&first), die_linkage_name(die));
}

static void note_function(void *image, Dwarf_Die *die)
{
	struct debug_info *info = image_private(image)->debug_info;
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	/* A function with a cold part has several ranges. */
	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
		int index = image_function_at(image, start);

		if (index < 0)
			continue;
		if (!info->functions[index].die)
			info->functions[index].die = dwarf_dieoffset(die);
		else if (!is_same_function(info, info->functions[index].die,
					   die))
			info->functions[index].ambiguous = true;
	}
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
	       tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type;
}

static void visit_scope(Dwarf_Die *scope, die_visitor_t *visit, void *context,
			int depth)
{
	Dwarf_Die die;

	if (depth > SCOPE_DEPTH_LIMIT)
		return;
	for_each_child(&die, scope) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			visit(context, &die);
		if (may_hold_functions(tag))
			visit_scope(&die, visit, context, depth + 1);
	}
}

void visit_subprograms(Dwarf_Die *unit, die_visitor_t *visit, void *context)
{
	visit_scope(unit, visit, context, 0);
}

static void index_units(struct image *image, struct debug_info *info)
{
	Dwarf_Off offset = 0, next;
	size_t header_size;
	Dwarf_Die unit;

	while (!dwarf_nextcu(info->dwarf, offset, &next, &header_size, NULL,
			     NULL, NULL) &&
	       next > offset) {
		if (dwarf_offdie(info->dwarf, offset + header_size, &unit) &&
		    dwarf_tag(&unit) == DW_TAG_compile_unit)
			visit_subprograms(&unit, note_function, image);
		offset = next;
	}
}

static struct debug_info *debug_info_open(struct image *image)
{
	const struct elf_file *file = &image_private(image)->file;
	struct debug_info *info = xcalloc(1, sizeof(*info));
	GElf_Shdr header;

	if (!elf_file_section(file, ".debug_info", &header))
		file = image_debug_file(image);
	if (file)
		info->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (info->dwarf && !open_shared_dwarf(image, info)) {
		dwarf_end(info->dwarf);
		info->dwarf = NULL;
	}
	return info;
}

Dwarf *image_dwarf(struct image *image)
{
	struct image_private *self = image_private(image);

	if (!self->debug_info)
		self->debug_info = debug_info_open(image);
	return self->debug_info->dwarf;
}

static struct debug_info *indexed_info(struct image *image)
{
	Dwarf *dwarf = image_dwarf(image);
	struct debug_info *info = image_private(image)->debug_info;

	if (info->functions)
		return info;
	info->nr_functions = image->nr_functions;
	info->functions = xcalloc(info->nr_functions, sizeof(*info->functions));
	if (dwarf)
		index_units(image, info);
	return info;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	for (u32 i = 0; i < info->nr_functions; i++)
		free(info->functions[i].path);
	free(info->functions);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	elf_file_close(&info->shared_file);
	free(info);
}

static struct described_function *describe(struct image *image, u32 function,
					   Dwarf_Die *die)
{
	struct debug_info *info = indexed_info(image);
	struct described_function *described = &info->functions[function];

	if (!described->die || described->ambiguous ||
	    !dwarf_offdie(info->dwarf, described->die, die))
		return NULL;
	return described;
}

bool image_function_die(struct image *image, u32 function, Dwarf_Die *die)
{
	return describe(image, function, die);
}

char *unit_path(Dwarf_Die *unit, const char *name)
{
	Dwarf_Attribute attribute;
	const char *folder =
		dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	if (!name)
		return NULL;
	if (name[0] == '/' || !folder || folder[0] != '/')
		return xstrdup(name);
	return format("%s/%s", folder, name);
}

/* dwarf_decl_file() takes file 0 for none, but DWARF 5 uses it. */
char *die_file(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Half version;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute),
			    &index) ||
	    !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL,
			  NULL) ||
	    (!index && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return unit_path(&unit, dwarf_filesrc(files, index, NULL, NULL));
}

const char *image_function_source(struct image *image, u32 function, u32 *line)
{
	Dwarf_Die die;
	struct described_function *described = describe(image, function, &die);
	int number;

	*line = 0;
	if (!described)
		return NULL;
	if (!described->path)
		described->path = die_file(&die, DW_AT_decl_file);
	if (!dwarf_decl_line(&die, &number))
		*line = number;
	return described->path;
}
