// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/binary/capture/members.h"
#include "ctl/util/alloc.h"
#include "ctl/util/error.h"
#include "ctl/util/nearest.h"

#define DEPTH_LIMIT 16

static bool is_declaration(Dwarf_Die *type)
{
	return dwarf_hasattr(type, DW_AT_declaration);
}

/* Count the definitions of @name in @unit whose size is not that of @found. */
static int find_definitions(Dwarf_Die *unit, const char *name, Dwarf_Die *found)
{
	Dwarf_Die child;
	int count = 0;

	for_each_child(&child, unit) {
		if (!is_class_tag(dwarf_tag(&child)) ||
		    is_declaration(&child) ||
		    strcmp(die_name(&child), name) != 0 ||
		    (!is_declaration(found) &&
		     type_size(found) == type_size(&child)))
			continue;
		*found = child;
		count++;
	}
	return count;
}

/* Two files may each have a struct of that name, and then neither is taken. */
void class_complete(Dwarf_Die *type)
{
	Dwarf_Die unit, found = *type;
	Dwarf_CU *at = NULL;
	int count = 0;

	if (!is_class_tag(dwarf_tag(type)) || !is_declaration(type))
		return;
	while (!dwarf_get_units(dwarf_cu_getdwarf(type->cu), at, &at, NULL,
				NULL, &unit, NULL))
		count += find_definitions(&unit, die_name(type), &found);
	if (count == 1)
		*type = found;
}

/* False for a virtual base, whose place only the running program knows. */
static bool locate(Dwarf_Die *child, u64 start, struct member *member)
{
	u64 byte = die_number(child, DW_AT_data_member_location, UINT64_MAX);
	Dwarf_Die type;

	if (byte == UINT64_MAX && die_has(child, DW_AT_data_member_location))
		return false;
	byte = byte == UINT64_MAX ? 0 : byte;
	member->die = *child;
	member->width = die_number(child, DW_AT_bit_size, 0);
	member->bit =
		start + die_number(child, DW_AT_data_bit_offset, byte * 8);
	/* The older form counts from the top of the member's storage. */
	if (die_has(child, DW_AT_bit_offset) && die_plain_type(child, &type))
		member->bit +=
			die_number(child, DW_AT_byte_size, type_size(&type)) *
				8 -
			die_number(child, DW_AT_bit_offset, 0) - member->width;
	return true;
}

/* A class's own members hide those of its bases. */
static bool search(Dwarf_Die *type, u64 start, int depth,
		   struct nearest *nearest, struct member *member)
{
	Dwarf_Die child, inner;

	for_each_child(&child, type) {
		if (!is_part_of_class(&child) || !*die_name(&child))
			continue;
		if (!strcmp(die_name(&child), nearest->wanted))
			return locate(&child, start, member);
		nearest_offer(nearest, die_name(&child));
	}
	for_each_child(&child, type)
		if (depth < DEPTH_LIMIT && is_part_of_class(&child) &&
		    !*die_name(&child) && die_plain_type(&child, &inner) &&
		    locate(&child, start, member) &&
		    search(&inner, member->bit, depth + 1, nearest, member))
			return true;
	return false;
}

int member_find(Dwarf_Die *type, const char *name, struct member *member)
{
	struct nearest nearest = { .wanted = name };
	const char *owner = dwarf_diename(type) ?: "the struct";
	char *names __free = NULL;
	bool is_found;

	class_complete(type);
	if (is_declaration(type))
		return fail(
			-EINVAL,
			"the debug information does not say what is in %s; use *(VALUE + OFFSET)",
			owner);
	is_found = search(type, 0, 0, &nearest, member);
	names = nearest_finish(&nearest);
	if (is_found)
		return 0;
	if (!names)
		return fail(-EINVAL, "%s has no members", owner);
	return fail(-EINVAL, "%s has no member '%s'; the nearest are %s", owner,
		    name, names);
}
