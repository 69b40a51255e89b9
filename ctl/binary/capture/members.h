/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding a class's members by name. */
#ifndef XTRACE_BINARY_CAPTURE_MEMBERS_H
#define XTRACE_BINARY_CAPTURE_MEMBERS_H
#include "ctl/binary/dwarf/type_layout.h"

struct member {
	/* The entry that has its type. */
	Dwarf_Die die;
	u64 bit;
	/* 0 unless it is a bit-field. */
	u64 width;
};

/*
 * Look in the class @type, its bases and its nameless members. If @type is only
 * declared, use another unit's definition. Fails with the nearest names.
 */
int member_find(Dwarf_Die *type, const char *name, struct member *member);
/* Turn a class that is only declared into its definition, if there is one. */
void class_complete(Dwarf_Die *type);

#endif
