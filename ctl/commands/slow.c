// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/commands/print/slow.h"
#include "ctl/commands/view_options.h"
#include "ctl/util/units.h"

enum {
	OPT_OVER = 256,
};

struct request {
	u64 over_ns;
	struct slow_view view;
	struct view_options shown;
};

static int parse_options(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "over", required_argument, NULL, OPT_OVER },
		{ "all", no_argument, NULL, 'a' },
		VIEW_OPTIONS,
		{},
	};
	int option;

	while ((option = next_option(argc, argv, "a" VIEW_LETTERS, options)) !=
	       -1) {
		switch (option) {
		case OPT_OVER:
			if (parse_time("--over", optarg, &request->over_ns))
				return EXIT_USAGE;
			break;
		case 'a':
			request->view.all = true;
			break;
		default:
			view_take_option(&request->shown, option);
		}
	}
	if (optind == argc)
		return usage_error("which function is slow?");
	if (!access(argv[optind], F_OK) &&
	    access(argv[optind + 1] ?: DEFAULT_TRACE, F_OK))
		return usage_error(
			"there is no trace '%s', and '%s' is a file; name the function first",
			argv[optind + 1] ?: DEFAULT_TRACE, argv[optind]);
	return 0;
}

static int run_slow(int argc, char **argv)
{
	struct request request = { .over_ns = SLOW_OVER_DEFAULT };
	struct trace_reader *reader;
	struct slow slow = {};
	const char *function;
	int status, err;

	status = parse_options(argc, argv, &request);
	if (status)
		return status;
	function = argv[optind++];
	status = view_open(argc, argv, &request.shown, &reader);
	if (status)
		return status;

	request.view.wall_clock = request.shown.wall_clock;
	err = slow_read(&slow, reader, function, request.over_ns);
	if (!err && request.shown.json)
		err = slow_print_json(&slow, reader, &request.view);
	else if (!err)
		err = slow_print_text(&slow, reader, &request.view);
	slow_release(&slow);
	trace_close(reader);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command slow_command = {
	.name = "slow",
	.summary =
		"Say what a function's slow calls did that the others did not",
	.help = "Usage: xtracectl slow FUNCTION [FILE] [OPTION...]\n"
		"\n"
		"Compare the slow calls of FUNCTION with its ordinary ones, rank its callees\n"
		"by the extra time that they explain, and show the worst call.\n"
		"FILE defaults to " DEFAULT_TRACE ".\n"
		"\n"
		"      --over TIME         what counts as slow (default: over its p99)\n"
		"  -a, --all               show minor causes and callees too\n"
		"  -w, --wall-clock        give the worst call's date and time of day\n"
		"      --json              print JSON\n" INPUT_HELP,
	.run = run_slow,
};
