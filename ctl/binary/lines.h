/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From an address to its function, the functions inlined there, and their lines. */
#ifndef XTRACE_BINARY_LINES_H
#define XTRACE_BINARY_LINES_H

#include "ctl/binary/image.h"
#include "ctl/trace/catalog.h"

/* As in struct catalog_location. Symbols live as long as the image. */
struct source_place {
	u64 start;
	VEC(struct catalog_frame) frames;
};

/* This changes the functions of @image, which must outlive it. It may be slow. */
struct lines *lines_open(struct image *image);
void lines_close(struct lines *lines);

/* It has at least one frame. */
struct source_place lines_find(struct lines *lines, u64 address);
void source_place_release(struct source_place *place);

#endif
