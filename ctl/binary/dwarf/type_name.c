// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/dwarf/type_layout.h"
#include "ctl/util/alloc.h"

#define DEPTH_LIMIT 16

static char *tagged(Dwarf_Die *type, const char *keyword)
{
	const char *name = die_name(type);

	if (name[0] && !die_is_c(type))
		return xstrdup(name);
	return format("%s %s", keyword, name[0] ? name : "{...}");
}

static char *name_at(Dwarf_Die *die, int depth);

/* Parameters and bounds are left out, which keeps declarators simple. */
static char *derived(Dwarf_Die *type, const char *suffix, int depth)
{
	char *inner __free = name_at(type, depth + 1);
	size_t length = strlen(inner);

	return format("%s%s%s", inner,
		      length && inner[length - 1] == '*' ? "" : " ", suffix);
}

static char *qualified(Dwarf_Die *type, const char *qualifier, int depth)
{
	char *inner __free = name_at(type, depth + 1);
	size_t length = strlen(inner);

	if (length && inner[length - 1] == '*')
		return format("%s%s", inner, qualifier);
	return format("%s %s", qualifier, inner);
}

static char *pointer(Dwarf_Die *type, int depth)
{
	Dwarf_Die to;

	if (die_follow(type, DW_AT_type, &to) &&
	    dwarf_tag(&to) == DW_TAG_subroutine_type)
		return derived(&to, "(*)(...)", depth);
	return derived(type, "*", depth);
}

static char *name_at(Dwarf_Die *die, int depth)
{
	Dwarf_Die type;

	if (!die_follow(die, DW_AT_type, &type))
		return xstrdup("void");
	if (depth > DEPTH_LIMIT)
		return xstrdup("...");
	die_follow(&type, DW_AT_signature, &type);

	switch (dwarf_tag(&type)) {
	case DW_TAG_structure_type:
		return tagged(&type, "struct");
	case DW_TAG_class_type:
		return tagged(&type, "class");
	case DW_TAG_union_type:
		return tagged(&type, "union");
	case DW_TAG_enumeration_type:
		return tagged(&type, "enum");
	}
	if (die_name(&type)[0])
		return xstrdup(die_name(&type));

	switch (dwarf_tag(&type)) {
	case DW_TAG_pointer_type:
		return pointer(&type, depth);
	case DW_TAG_reference_type:
		return derived(&type, "&", depth);
	case DW_TAG_rvalue_reference_type:
		return derived(&type, "&&", depth);
	case DW_TAG_ptr_to_member_type:
		return derived(&type, "::*", depth);
	case DW_TAG_array_type:
		return derived(&type, "[]", depth);
	case DW_TAG_subroutine_type:
		return derived(&type, "(...)", depth);
	case DW_TAG_const_type:
		return qualified(&type, "const", depth);
	case DW_TAG_volatile_type:
		return qualified(&type, "volatile", depth);
	default:
		return name_at(&type, depth + 1);
	}
}

char *type_name(Dwarf_Die *die)
{
	return name_at(die, 0);
}
