// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/open.h"
#include "ctl/commands/input.h"

int input_open(int argc, char **argv, const char *instr_map,
	       struct trace_reader **reader)
{
	const char *path = optind < argc ? argv[optind] : DEFAULT_TRACE;

	if (optind + 1 < argc)
		return usage_error("unexpected argument '%s'",
				   argv[optind + 1]);
	return trace_open(path, instr_map, reader) ? EXIT_FAILURE :
						     EXIT_SUCCESS;
}
