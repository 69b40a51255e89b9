/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A function's parameters and result, and where each can truly be found. */
#ifndef XTRACE_BINARY_PROTOTYPE_H
#define XTRACE_BINARY_PROTOTYPE_H

#include "ctl/binary/dwarf/placement.h"
#include "ctl/binary/image.h"
#include "ctl/util/alloc.h"

struct value {
	/* The parameter, or for the result the function. */
	Dwarf_Die die;
	struct type_layout layout;
	struct location location;
	struct placement place;
};

struct prototype {
	struct value result;
	VEC(struct value) parameters;
	bool variadic;
	/* Its values are surely where the calling convention has them. */
	bool follows_abi;
};

/* False if DWARF does not describe the function. Free @parameters either way. */
bool prototype_read(struct image *image, u32 index,
		    struct prototype *prototype);

#endif
