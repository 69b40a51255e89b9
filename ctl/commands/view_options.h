/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options with which report, tree, dump and slow present a trace. */
#ifndef XTRACE_COMMANDS_VIEW_OPTIONS_H
#define XTRACE_COMMANDS_VIEW_OPTIONS_H

#include "ctl/commands/input.h"

/* Clear of the scope's numbers, and of a command's own. */
enum {
	OPT_JSON = 512,
	OPT_NO_PAGER,
};

#define VIEW_LETTERS "w" INPUT_LETTERS
#define VIEW_OPTIONS                              \
	{ "wall-clock", no_argument, NULL, 'w' }, \
		{ "json", no_argument, NULL, OPT_JSON }, INPUT_OPTIONS
#define PAGER_OPTIONS { "no-pager", no_argument, NULL, OPT_NO_PAGER }

struct view_options {
	const char *instr_map;
	bool wall_clock;
	bool no_pager;
	bool json;
};

/* False if @option is none of these. */
bool view_take_option(struct view_options *options, int option);
/* As input_open(), and checks that the trace can be shown that way. */
int view_open(int argc, char **argv, const struct view_options *options,
	      struct trace_reader **reader);

#endif
