/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Waits as the leaves of call trees. */
#ifndef XTRACE_ANALYSIS_VIEWS_TREE_WAIT_H
#define XTRACE_ANALYSIS_VIEWS_TREE_WAIT_H

#include "ctl/analysis/views/tree.h"

/* Make @wait the last child of @parent, unless @options leave it out. */
void tree_add_wait(struct tree_pool *pool, struct tree_node *parent,
		   const struct tree_options *options, const struct wait *wait);
/* A wait's cause, less the peer if the folded waits had several. */
struct wait_cause tree_wait_cause(const struct tree_node *node);

#endif
