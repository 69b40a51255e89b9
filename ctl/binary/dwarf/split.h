/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * With -gsplit-dwarf, an object keeps only a skeleton of each unit, with its lines
 * and addresses. The rest is in a .dwo file, or in the object's one .dwp file.
 */
#ifndef XTRACE_BINARY_DWARF_SPLIT_H
#define XTRACE_BINARY_DWARF_SPLIT_H

#include "ctl/binary/dwarf/sections.h"
#include "ctl/util/map.h"

struct split_units {
	/* The object, its own DWARF, and where its files are: see debug_query. */
	const struct elf_file *object;
	const struct dwarf_sections *skeletons;
	const char *path;
	const char *root;

	/* The rest starts as zeroes. */
	bool sought_package;
	struct dwarf_sections package;
	VEC(struct dwarf_sections) files;
	/* Those that were found: by the skeleton's offset, and by their own CU. */
	struct map by_skeleton;
	struct map by_cu;
};

bool unit_is_skeleton(Dwarf_Die *unit);
/* Find the @unit that @skeleton stands for. It lives until the release. */
int split_units_find(struct split_units *units, Dwarf_Die *skeleton,
		     Dwarf_Die *unit);
/* The skeleton of @cu, or NULL if that is no split unit. */
Dwarf_Die *split_units_skeleton(const struct split_units *units, Dwarf_CU *cu);
void split_units_release(struct split_units *units);

#endif
