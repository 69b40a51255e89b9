// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/commands/input.h"
#include "ctl/commands/print/print.h"

struct request {
	struct input input;
	const char *function;
	u64 over_ns;
	struct slow_view view;
};

static int take_option(struct input *input, int option)
{
	struct request *request = container_of(input, struct request, input);

	if (option == OPT_OWN)
		return parse_time("--over", optarg, &request->over_ns);
	request->view.all = true;
	return 0;
}

static int take_function(struct input *input, int argc, char **argv)
{
	struct request *request = container_of(input, struct request, input);
	const char *path;

	if (optind == argc)
		return usage_error("which function is slow?");
	request->function = argv[optind++];
	path = argv[optind] ?: DEFAULT_TRACE;
	if (!access(request->function, F_OK) && access(path, F_OK))
		return usage_error(
			"there is no trace '%s', and '%s' is a file; name the function first",
			path, request->function);
	return 0;
}

static int compare_calls(struct input *input)
{
	struct request *request = container_of(input, struct request, input);
	struct slow slow;
	int err = slow_read(&slow, input->reader, request->function,
			    request->over_ns);

	request->view.wall_clock = input->wall_clock;
	if (!err && input->json)
		err = slow_print_json(&slow, input->reader, &request->view);
	else if (!err)
		err = slow_print_text(&slow, input->reader, &request->view);
	slow_release(&slow);
	return err;
}

static int run_slow(int argc, char **argv)
{
	static const struct option options[] = {
		{ "over", required_argument, NULL, OPT_OWN },
		{ "all", no_argument, NULL, 'a' },
		VIEW_OPTIONS,
		{},
	};
	static const struct input_ops ops = {
		.letters = "a" VIEW_LETTERS,
		.options = options,
		.take_option = take_option,
		.check_usage = take_function,
		.show = compare_calls,
	};
	struct request request = { .over_ns = SLOW_OVER_DEFAULT };

	return input_run(&request.input, &ops, argc, argv);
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
