// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/view_options.h"
#include "ctl/trace/timestamp.h"

bool view_take_option(struct view_options *options, int option)
{
	if (option == 'w')
		options->wall_clock = true;
	else if (option == 'm')
		options->instr_map = optarg;
	else if (option == OPT_NO_PAGER)
		options->no_pager = true;
	else if (option == OPT_JSON)
		options->json = true;
	else
		return false;
	return true;
}

int view_open(int argc, char **argv, const struct view_options *options,
	      struct trace_reader **reader)
{
	int status = input_open(argc, argv, options->instr_map, reader);

	if (status || !options->wall_clock ||
	    !require_wall_clock(&(*reader)->catalog))
		return status;
	trace_close(*reader);
	return EXIT_FAILURE;
}
