/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding an image's functions in its DWARF. */
#ifndef XTRACE_TARGET_DEBUG_INFO_H
#define XTRACE_TARGET_DEBUG_INFO_H

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "ctl/target/image.h"

/* The DW_TAG_subprogram whose code starts where @function does. */
bool image_function_die(struct image *image, u32 function, Dwarf_Die *die);

#endif
