/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The causes of slow calls, for people or as JSON. */
#ifndef XTRACE_COMMANDS_PRINT_BLAME_H
#define XTRACE_COMMANDS_PRINT_BLAME_H

#include <jansson.h>

#include "ctl/analysis/views/waits_blame.h"

/* @function is the one whose calls they are. */
void blames_print(const struct blames *blames, const struct catalog *catalog,
		  u32 function, bool all);
json_t *blames_json(const struct blames *blames, const struct catalog *catalog,
		    u32 function);

#endif
