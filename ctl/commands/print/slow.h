/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Showing a comparison. Both read the trace again, for the worst call's tree. */
#ifndef XTRACE_COMMANDS_PRINT_SLOW_H
#define XTRACE_COMMANDS_PRINT_SLOW_H

#include "ctl/analysis/views/slow.h"

struct slow_view {
	/* Every cause and every callee of the worst call, however small. */
	bool all;
	bool wall_clock;
};

int slow_print_text(const struct slow *slow, struct trace_reader *reader,
		    const struct slow_view *view);
int slow_print_json(const struct slow *slow, struct trace_reader *reader,
		    const struct slow_view *view);

#endif
