/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding an image's functions in its DWARF. */
#ifndef XTRACE_BINARY_DEBUG_INFO_H
#define XTRACE_BINARY_DEBUG_INFO_H

#include "ctl/binary/dwarf/die.h"
#include "ctl/binary/image.h"

/*
 * The DW_TAG_subprogram whose code starts where @function does. False if several
 * functions were folded into it.
 */
bool image_function_die(struct image *image, u32 function, Dwarf_Die *die);

#endif
