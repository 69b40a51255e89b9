/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everyday questions about DWARF's entries. */
#ifndef XTRACE_BINARY_DWARF_DIE_H
#define XTRACE_BINARY_DWARF_DIE_H

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "ctl/util/base.h"

#define for_each_child(child, parent)                          \
	for (int __more = !dwarf_child(parent, child); __more; \
	     __more = !dwarf_siblingof(child, child))

/* These also look in the entries that @die completes. */
static inline u64 die_number(Dwarf_Die *die, unsigned int name, u64 otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute),
			    &number))
		return otherwise;
	return number;
}

static inline bool die_has(Dwarf_Die *die, unsigned int name)
{
	return dwarf_hasattr_integrate(die, name) > 0;
}

static inline bool die_follow(Dwarf_Die *die, unsigned int name, Dwarf_Die *to)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute),
				 to);
}

static inline const char *die_name(Dwarf_Die *die)
{
	return dwarf_diename(die) ?: "";
}

static inline const char *die_linkage_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)) ?:
		       die_name(die);
}

static inline bool die_is_c(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_srclang(dwarf_diecu(die, &unit, NULL, NULL));

	return language == DW_LANG_C || language == DW_LANG_C89 ||
	       language == DW_LANG_C99 || language == DW_LANG_C11;
}

/* The type of @die, without typedefs and qualifiers. False for void. */
static inline bool die_plain_type(Dwarf_Die *die, Dwarf_Die *type)
{
	if (!die_follow(die, DW_AT_type, type) || dwarf_peel_type(type, type))
		return false;
	/* The definition may be in a type unit. */
	die_follow(type, DW_AT_signature, type);
	return true;
}

#endif
