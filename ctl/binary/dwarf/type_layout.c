// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>

#include "ctl/binary/dwarf/type_layout.h"

#define LAYOUT_BITS (LAYOUT_BYTES * 8)
/* Leaves the renderer's limit room to spare. */
#define DEPTH_LIMIT (SHAPE_DEPTH_LIMIT - 2)

bool type_is_pair(Dwarf_Die *type)
{
	Dwarf_Die member;

	if (dwarf_tag(type) != DW_TAG_ptr_to_member_type)
		return die_number(type, DW_AT_encoding, 0) ==
		       DW_ATE_complex_float;
	return die_plain_type(type, &member) &&
	       dwarf_tag(&member) == DW_TAG_subroutine_type;
}

u64 type_size(Dwarf_Die *type)
{
	u8 pointer_size = sizeof(u64);
	Dwarf_Word size;
	Dwarf_Die unit;

	dwarf_diecu(type, &unit, &pointer_size, NULL);
	if (is_pointer_tag(dwarf_tag(type)))
		return die_number(type, DW_AT_byte_size, pointer_size);
	if (dwarf_tag(type) == DW_TAG_ptr_to_member_type)
		return (u64)pointer_size << type_is_pair(type);
	return dwarf_aggregate_size(type, &size) ? UINT64_MAX : size;
}

static bool give_up(struct type_layout *layout, enum layout_kind kind)
{
	layout->kind = kind;
	return false;
}

static bool add(struct type_layout *layout, struct field field)
{
	if (layout->nr_fields == LAYOUT_FIELD_LIMIT ||
	    field.bit + field.width > layout->size * 8)
		return give_up(layout, LAYOUT_UNKNOWN);
	layout->fields[layout->nr_fields++] = field;
	return true;
}

static bool add_mark(struct type_layout *layout, const char *name,
		     enum shape_kind kind)
{
	return add(layout, (struct field){ .name = name, .kind = kind });
}

/* A value that is two alike halves, though DWARF gives it no members. */
static bool add_pair(struct type_layout *layout, struct field field,
		     const char *first, const char *second)
{
	struct field low = field, high;

	low.name = first;
	low.width /= 2;
	high = low;
	high.name = second;
	high.bit += low.width;
	return add_mark(layout, field.name, SHAPE_STRUCT) && add(layout, low) &&
	       add(layout, high) && add_mark(layout, "", SHAPE_END);
}

/* SHAPE_UNKNOWN for what is not a whole number of an ordinary width. */
static enum shape_kind integer_kind(Dwarf_Die *type, u32 width)
{
	const char *name = die_name(type);

	if (strstr(name, "_BitInt") || (width > 64 && width != 128))
		return SHAPE_UNKNOWN;
	if (!strcmp(name, "char") && width == 8)
		return SHAPE_CHAR;
	switch (die_number(type, DW_AT_encoding, 0)) {
	case DW_ATE_boolean:
		return width <= 8 ? SHAPE_BOOL : SHAPE_UNKNOWN;
	case DW_ATE_signed:
	case DW_ATE_signed_char:
		return width > 64 ? SHAPE_WIDE_SIGNED : SHAPE_SIGNED;
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_UTF:
		return width > 64 ? SHAPE_WIDE_UNSIGNED : SHAPE_UNSIGNED;
	default:
		return SHAPE_UNKNOWN;
	}
}

static bool add_number(struct type_layout *layout, struct field field)
{
	u64 encoding = die_number(&field.type, DW_AT_encoding, 0);

	field.is_floating = encoding == DW_ATE_float ||
			    encoding == DW_ATE_complex_float;
	if (!field.is_floating) {
		field.kind = integer_kind(&field.type, field.width);
		return field.kind == SHAPE_UNKNOWN ?
			       give_up(layout, LAYOUT_UNKNOWN) :
			       add(layout, field);
	}
	field.kind = SHAPE_FLOAT;
	if (encoding == DW_ATE_complex_float &&
	    (field.width == 64 || field.width == 128))
		return add_pair(layout, field, "real", "imag");
	if (encoding == DW_ATE_float &&
	    (field.width == 32 || field.width == 64))
		return add(layout, field);
	return give_up(layout, LAYOUT_UNKNOWN);
}

static bool add_enum(struct type_layout *layout, struct field field)
{
	Dwarf_Die base = field.type;

	die_plain_type(&field.type, &base);
	field.kind = integer_kind(&base, field.width);
	/* Without an underlying type, the sign is not known. */
	if (field.kind == SHAPE_UNKNOWN)
		field.kind = SHAPE_HEX;
	field.is_enum = true;
	return field.width <= 64 ? add(layout, field) :
				   give_up(layout, LAYOUT_UNKNOWN);
}

/* @field has its name, type and first bit, and a width if it is a bit-field. */
static bool add_field(struct type_layout *layout, struct field field,
		      int depth);

static bool add_member(struct type_layout *layout, Dwarf_Die *member, u32 start,
		       int depth)
{
	u64 byte = die_number(member, DW_AT_data_member_location, 0);
	u64 width = die_number(member, DW_AT_bit_size, 0);
	u64 bit = die_number(member, DW_AT_data_bit_offset, byte * 8);
	struct field field = { .name = die_name(member) };

	if (!die_plain_type(member, &field.type))
		return give_up(layout, LAYOUT_UNKNOWN);
	/* The older form counts from the top of the member's storage. */
	if (dwarf_hasattr(member, DW_AT_bit_offset))
		bit += die_number(member, DW_AT_byte_size,
				  type_size(&field.type)) *
			       8 -
		       die_number(member, DW_AT_bit_offset, 0) - width;
	if (bit > LAYOUT_BITS || width > 64)
		return give_up(layout, LAYOUT_UNKNOWN);
	field.bit = start + bit;
	field.width = width;
	return add_field(layout, field, depth);
}

static bool add_class(struct type_layout *layout, struct field field, int depth)
{
	Dwarf_Die child;

	if (!add_mark(layout, field.name, SHAPE_STRUCT))
		return false;
	for_each_child(&child, &field.type) {
		/* What a Rust enum holds depends on its variant. */
		if (dwarf_tag(&child) == DW_TAG_variant_part)
			return give_up(layout, LAYOUT_UNKNOWN);
		if (is_part_of_class(&child) &&
		    !add_member(layout, &child, field.bit, depth))
			return false;
	}
	return add_mark(layout, "", SHAPE_END);
}

/* Several dimensions become one. */
static bool add_array(struct type_layout *layout, struct field field, int depth)
{
	struct field element = { .name = "", .bit = field.bit };
	u64 step;

	if (dwarf_hasattr(&field.type, DW_AT_GNU_vector) ||
	    !die_plain_type(&field.type, &element.type))
		return give_up(layout, LAYOUT_UNKNOWN);
	step = type_size(&element.type) * 8;
	if (!step || step > field.width)
		return give_up(layout, LAYOUT_UNKNOWN);

	if (!add_mark(layout, field.name, SHAPE_ARRAY))
		return false;
	for (; element.bit < field.bit + field.width; element.bit += step)
		if (!add_field(layout, element, depth))
			return false;
	return add_mark(layout, "", SHAPE_END);
}

static bool is_aligned(struct field *field)
{
	return !(field->bit % (field->width >> type_is_pair(&field->type)));
}

static bool add_field(struct type_layout *layout, struct field field, int depth)
{
	int tag = dwarf_tag(&field.type);
	u64 size = type_size(&field.type);
	bool is_bit_field = field.width;

	if (depth > DEPTH_LIMIT || size > layout->size)
		return give_up(layout, LAYOUT_UNKNOWN);
	if (!is_bit_field)
		field.width = size * 8;
	if (is_class_tag(tag))
		return add_class(layout, field, depth + 1);
	if (tag == DW_TAG_array_type)
		return add_array(layout, field, depth + 1);

	/* Rust's () is a base type of no size. */
	if (!field.width)
		return give_up(layout, depth ? LAYOUT_UNKNOWN : LAYOUT_VOID);
	if (!is_bit_field && !is_aligned(&field))
		return give_up(layout, LAYOUT_MEMORY);
	if (tag == DW_TAG_base_type)
		return add_number(layout, field);
	if (tag == DW_TAG_enumeration_type)
		return add_enum(layout, field);
	if (!is_pointer_tag(tag) && tag != DW_TAG_ptr_to_member_type)
		return give_up(layout, LAYOUT_UNKNOWN);
	field.kind = SHAPE_HEX;
	return type_is_pair(&field.type) ?
		       add_pair(layout, field, "ptr", "adj") :
		       add(layout, field);
}

static enum layout_kind kind_of_whole(Dwarf_Die *type, u64 limit)
{
	u64 size = type_size(type), encoding;
	enum layout_kind kind;

	if (is_class_tag(dwarf_tag(type))) {
		kind = class_layout_kind(type);
		if (kind == LAYOUT_FIELDS && size > limit)
			return size == UINT64_MAX ? LAYOUT_UNKNOWN :
						    LAYOUT_MEMORY;
		return kind;
	}
	if (size != LAYOUT_PLAIN_BYTES)
		return size < LAYOUT_PLAIN_BYTES ? LAYOUT_FIELDS :
						   LAYOUT_UNKNOWN;
	encoding = die_number(type, DW_AT_encoding, 0);
	if (encoding == DW_ATE_float && !strcmp(die_name(type), "long double"))
		return LAYOUT_LONG_DOUBLE;
	if (dwarf_hasattr(type, DW_AT_GNU_vector) ||
	    (encoding == DW_ATE_float && strstr(die_name(type), "loat128")))
		return LAYOUT_VECTOR;
	return LAYOUT_FIELDS;
}

void type_layout_read(Dwarf_Die *die, bool spreads_floats,
		      struct type_layout *layout)
{
	struct field whole = { .name = "" };
	u64 limit = LAYOUT_PLAIN_BYTES;

	*layout = (struct type_layout){};
	if (!die_plain_type(die, &whole.type)) {
		layout->kind = dwarf_tag(die) == DW_TAG_subprogram ?
				       LAYOUT_VOID :
				       LAYOUT_UNKNOWN;
		return;
	}
	layout->size = type_size(&whole.type);
	if (spreads_floats)
		type_traits_read(&whole.type, &layout->traits);
	if (layout->traits.nr_floats &&
	    layout->traits.float_size <= sizeof(double))
		limit = LAYOUT_BYTES;
	layout->kind = kind_of_whole(&whole.type, limit);
	if (layout->kind == LAYOUT_FIELDS && !add_field(layout, whole, 0))
		layout->nr_fields = 0;
}
