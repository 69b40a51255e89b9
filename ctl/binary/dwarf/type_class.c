// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whether a C++ class is passed by its address. clang says so; for GCC it
 * follows from the class's special members, by the Itanium C++ ABI's rules.
 */
#include <string.h>

#include "ctl/binary/dwarf/type_layout.h"

#define DEPTH_LIMIT 32
#define VISIT_LIMIT 4096

struct copiers {
	bool any;
	bool any_usable;
};

/* A copy or move constructor of @class. */
static bool is_copier(Dwarf_Die *method, Dwarf_Die *class)
{
	const char *name = die_name(method), *class_name = die_name(class);
	size_t length = strcspn(class_name, "<");
	Dwarf_Die child, type;
	bool found = false;

	if (strlen(name) != length || strncmp(name, class_name, length) != 0)
		return false;
	for_each_child(&child, method) {
		if (dwarf_tag(&child) != DW_TAG_formal_parameter ||
		    dwarf_hasattr(&child, DW_AT_artificial))
			continue;
		if (found || !die_plain_type(&child, &type) ||
		    (dwarf_tag(&type) != DW_TAG_reference_type &&
		     dwarf_tag(&type) != DW_TAG_rvalue_reference_type) ||
		    !die_plain_type(&type, &type) || type.addr != class->addr)
			return false;
		found = true;
	}
	return found;
}

/* What the compiler wrote is trivial unless a member or a base says not. */
static bool method_pins(Dwarf_Die *method, Dwarf_Die *class,
			struct copiers *copiers)
{
	bool deleted = dwarf_hasattr(method, DW_AT_deleted);

	if (is_copier(method, class)) {
		copiers->any = true;
		copiers->any_usable |= !deleted;
	} else if (die_name(method)[0] != '~') {
		return false;
	}
	return !deleted && !dwarf_hasattr(method, DW_AT_artificial) &&
	       die_number(method, DW_AT_defaulted, DW_DEFAULTED_no) !=
		       DW_DEFAULTED_in_class;
}

static enum layout_kind judge(Dwarf_Die *class, int depth, int *visits);

static enum layout_kind judge_part(Dwarf_Die *part, int depth, int *visits)
{
	Dwarf_Die type;

	if (!die_plain_type(part, &type) || depth > DEPTH_LIMIT ||
	    ++*visits > VISIT_LIMIT)
		return LAYOUT_UNKNOWN;
	if (dwarf_tag(&type) == DW_TAG_array_type)
		return judge_part(&type, depth + 1, visits);
	return is_class_tag(dwarf_tag(&type)) ?
		       judge(&type, depth + 1, visits) :
		       LAYOUT_FIELDS;
}

static enum layout_kind judge(Dwarf_Die *class, int depth, int *visits)
{
	u64 convention = die_number(class, DW_AT_calling_convention, 0);
	enum layout_kind kind = LAYOUT_FIELDS, its;
	struct copiers copiers = {};
	Dwarf_Die child;

	if (convention == DW_CC_pass_by_reference)
		return LAYOUT_PINNED;
	if (dwarf_hasattr(class, DW_AT_declaration))
		return LAYOUT_UNKNOWN;
	if (convention == DW_CC_pass_by_value)
		return LAYOUT_FIELDS;

	for_each_child(&child, class) {
		if (die_number(&child, DW_AT_virtuality, DW_VIRTUALITY_none) ||
		    (dwarf_tag(&child) == DW_TAG_subprogram &&
		     method_pins(&child, class, &copiers)))
			return LAYOUT_PINNED;
		if (!is_part_of_class(&child))
			continue;
		its = judge_part(&child, depth, visits);
		if (its == LAYOUT_PINNED)
			return its;
		if (its == LAYOUT_UNKNOWN)
			kind = its;
	}
	return copiers.any && !copiers.any_usable ? LAYOUT_PINNED : kind;
}

enum layout_kind class_layout_kind(Dwarf_Die *type)
{
	int visits = 0;

	return judge(type, 0, &visits);
}
