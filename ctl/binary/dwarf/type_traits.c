// SPDX-License-Identifier: GPL-2.0-or-later
/* What a type of any size is made of, as far as Arm's conventions care. */
#include "ctl/binary/dwarf/type_layout.h"

#define DEPTH_LIMIT 32
#define VISIT_LIMIT 4096
#define MOST_FLOATS 4

struct counter {
	struct type_traits *traits;
	int visits;
	/* Of the floats so far, which may be short vectors instead. */
	bool are_vectors;
	bool is_mixed;
};

/* These return how many floats the type has, side by side. */
static u64 count_in(struct counter *counter, Dwarf_Die *type, int depth);

static u64 count_scalar(struct counter *counter, Dwarf_Die *type)
{
	u64 encoding = die_number(type, DW_AT_encoding, 0);
	bool is_vector = dwarf_hasattr(type, DW_AT_GNU_vector);
	u64 count = 1 + type_is_pair(type), size = type_size(type) / count;
	struct type_traits *traits = counter->traits;

	traits->is_empty = false;
	traits->widest = max(traits->widest, size);
	if ((!is_vector && encoding != DW_ATE_float &&
	     encoding != DW_ATE_complex_float) ||
	    (size != 4 && size != 8 && size != 16) ||
	    (is_vector && size == 4) ||
	    (traits->float_size &&
	     (traits->float_size != size || counter->are_vectors != is_vector)))
		counter->is_mixed = true;
	traits->float_size = size;
	counter->are_vectors = is_vector;
	return count;
}

static u64 count_part(struct counter *counter, Dwarf_Die *part, u64 *size,
		      int depth)
{
	struct type_traits *traits = counter->traits;
	Dwarf_Die type = *part;

	/* A typedef may add an alignment, too. */
	for (int i = 0; i < DEPTH_LIMIT; i++) {
		traits->widest = max(traits->widest,
				     die_number(&type, DW_AT_alignment, 0));
		if (!die_follow(&type, DW_AT_type, &type) ||
		    is_pointer_tag(dwarf_tag(&type)))
			break;
	}
	if (!die_plain_type(part, &type) || depth > DEPTH_LIMIT ||
	    ++counter->visits > VISIT_LIMIT) {
		*traits = (struct type_traits){ .widest = UINT64_MAX };
		counter->is_mixed = true;
		return 0;
	}
	*size = type_size(&type);
	return count_in(counter, &type, depth + 1);
}

static u64 count_in(struct counter *counter, Dwarf_Die *type, int depth)
{
	int tag = dwarf_tag(type);
	u64 count = 0, size = 0;
	Dwarf_Die child;

	if (tag == DW_TAG_array_type &&
	    !dwarf_hasattr(type, DW_AT_GNU_vector)) {
		count = count_part(counter, type, &size, depth);
		return size ? count * (type_size(type) / size) : 0;
	}
	if (!is_class_tag(tag))
		return count_scalar(counter, type);

	for_each_child(&child, type) {
		u64 its = is_part_of_class(&child) ?
				  count_part(counter, &child, &size, depth) :
				  0;

		count = tag == DW_TAG_union_type ? max(count, its) :
						   count + its;
	}
	return count;
}

void type_traits_read(Dwarf_Die *type, struct type_traits *traits)
{
	struct counter counter = { .traits = traits };
	u64 count;

	*traits = (struct type_traits){ .is_empty = true };
	if (is_class_tag(dwarf_tag(type)))
		traits->widest = die_number(type, DW_AT_alignment, 0);
	count = count_in(&counter, type, 0);
	traits->is_composite = is_class_tag(dwarf_tag(type)) ||
			       type_is_pair(type);
	/* With padding, it is no homogeneous aggregate of floats. */
	if (!counter.is_mixed && count <= MOST_FLOATS &&
	    count * traits->float_size == type_size(type))
		traits->nr_floats = count;
}
