/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What DWARF says about the type of a parameter or a result. */
#ifndef XTRACE_BINARY_DWARF_TYPE_LAYOUT_H
#define XTRACE_BINARY_DWARF_TYPE_LAYOUT_H

#include "ctl/binary/dwarf/die.h"
#include "ctl/binary/dwarf/signature_format.h"

/* No larger value travels in the registers that are captured. */
#define LAYOUT_BYTES 32
/* Nor one that is larger than this, unless it is a few floats. */
#define LAYOUT_PLAIN_BYTES 16
#define LAYOUT_FIELD_LIMIT 48

enum layout_kind {
	/* Incomplete, or too odd for its place to be certain. */
	LAYOUT_UNKNOWN,
	LAYOUT_VOID,
	LAYOUT_FIELDS,
	/* Too large for registers, or packed out of alignment. */
	LAYOUT_MEMORY,
	/* A C++ class that cannot be moved by copying its bytes. */
	LAYOUT_PINNED,
	LAYOUT_LONG_DOUBLE,
	/* Fills one whole vector register. */
	LAYOUT_VECTOR,
};

struct field {
	const char *name;
	/* A scalar's, or SHAPE_STRUCT or SHAPE_ARRAY up to a SHAPE_END. */
	enum shape_kind kind;
	/* Within the whole value. Only scalars have a width. */
	u32 bit;
	u32 width;
	bool is_floating;
	bool is_enum;
	Dwarf_Die type;
};

struct type_traits {
	/* Of a type that is one to four alike floats or short vectors, or else 0. */
	u8 nr_floats;
	u8 float_size;
	/* A class, or a scalar of two halves. */
	bool is_composite;
	/* It holds no scalar. */
	bool is_empty;
	/* Its alignment is no more than this. */
	u64 widest;
};

struct type_layout {
	enum layout_kind kind;
	u64 size;
	struct type_traits traits;
	struct field fields[LAYOUT_FIELD_LIMIT];
	u32 nr_fields;
};

/* Both are of the type that @die, a parameter or a function, has. */
void type_layout_read(Dwarf_Die *die, bool spreads_floats,
		      struct type_layout *layout);
/* As C would spell it, for the caller to free. */
char *type_name(Dwarf_Die *die);

/* In bytes; UINT64_MAX if unknown. */
u64 type_size(Dwarf_Die *type);
/* A complex number, or a pointer to a member function. */
bool type_is_pair(Dwarf_Die *type);
void type_traits_read(Dwarf_Die *type, struct type_traits *traits);

/* LAYOUT_PINNED, LAYOUT_UNKNOWN, or LAYOUT_FIELDS for any other @type. */
enum layout_kind class_layout_kind(Dwarf_Die *type);

static inline bool is_pointer_tag(int tag)
{
	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type ||
	       tag == DW_TAG_unspecified_type;
}

static inline bool is_class_tag(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
	       tag == DW_TAG_union_type;
}

/* A base class, or a member that is not static. */
static inline bool is_part_of_class(Dwarf_Die *child)
{
	return dwarf_tag(child) == DW_TAG_inheritance ||
	       (dwarf_tag(child) == DW_TAG_member &&
		!dwarf_hasattr(child, DW_AT_declaration));
}

#endif
