/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What "xtracectl list" learns from a source. */
#ifndef XTRACE_RECORD_SOURCE_LISTED_H
#define XTRACE_RECORD_SOURCE_LISTED_H

#include "ctl/binary/image.h"

struct listed_image {
	struct image *image;
};

#endif
