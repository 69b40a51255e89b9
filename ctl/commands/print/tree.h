/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Showing call trees. Both printers take a struct tree_printer as context. */
#ifndef XTRACE_COMMANDS_PRINT_TREE_H
#define XTRACE_COMMANDS_PRINT_TREE_H

#include <jansson.h>

#include "ctl/analysis/views/tree.h"
#include "ctl/trace/timestamp.h"

struct tree_printer {
	const struct catalog *catalog;
	/* Local dates and times, in place of seconds since recording began. */
	bool wall_clock;
	/* No thread headings and no times of day: for a single call. */
	bool bare;
	u64 sections;
};

tree_show_t tree_print_text;
/* One object a line. */
tree_show_t tree_print_json;

json_t *tree_node_json(const struct catalog *catalog,
		       const struct tree_section *section,
		       const struct tree_node *node);

/* Such as "thread 812 (worker) of process 800 (memcached)". */
void print_thread(const struct catalog *catalog, u32 process, u32 tid,
		  const char *name);

#endif
