/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What "xtracectl list" learns from a source. */
#ifndef XTRACE_RECORD_SOURCE_LISTED_H
#define XTRACE_RECORD_SOURCE_LISTED_H

#include "ctl/binary/image.h"

struct listed_function {
	/* "detour", "uprobe" or "none"; NULL if it is not to be shown. */
	const char *method;
	/* Why it has no detour, or NULL. */
	const char *reason;
};

struct listed_image {
	struct image *image;
	/* One for each of its functions; NULL if they all have sleds. */
	struct listed_function *functions;
};

#endif
