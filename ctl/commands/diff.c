// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/open.h"
#include "ctl/commands/input.h"
#include "ctl/commands/print/diff.h"
#include "ctl/util/units.h"

#define DEFAULT_ROWS 30
#define LIMIT_UNSET  UINT64_MAX

enum {
	OPT_JSON = 256
};

struct request {
	struct globs functions;
	enum diff_figure order;
	u64 limit;
	/* One serves both traces; a second is for the second. */
	const char *instr_maps[NR_DIFF_SIDES];
	bool json;
};

static int parse_order(const char *text, enum diff_figure *order)
{
	static const char *const names[] = { "self", "total", "calls", "p50",
					     "p99" };

	for (*order = 0; *order < NR_DIFF_FIGURES; ++*order)
		if (!strcmp(text, names[*order]))
			return 0;
	return usage_error(
		"--sort takes self, total, calls, p50 or p99, not '%s'", text);
}

static int take_option(struct request *request, int option)
{
	switch (option) {
	case 'f':
		vec_push(&request->functions.patterns, optarg);
		break;
	case 's':
		return parse_order(optarg, &request->order);
	case 'n':
		return parse_count("--limit", optarg, UINT32_MAX,
				   &request->limit);
	case OPT_JSON:
		request->json = true;
		break;
	case 'm':
		if (!request->instr_maps[DIFF_BEFORE])
			request->instr_maps[DIFF_BEFORE] = optarg;
		request->instr_maps[DIFF_AFTER] = optarg;
		break;
	}
	return 0;
}

static int parse_options(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "function", required_argument, NULL, 'f' },
		{ "sort", required_argument, NULL, 's' },
		{ "limit", required_argument, NULL, 'n' },
		{ "json", no_argument, NULL, OPT_JSON },
		INPUT_OPTIONS,
		{},
	};
	int option;

	while ((option = next_option(argc, argv, "f:s:n:" INPUT_LETTERS,
				     options)) != -1)
		if (take_option(request, option))
			return EXIT_USAGE;
	if (request->limit == LIMIT_UNSET)
		request->limit = request->json ? 0 : DEFAULT_ROWS;
	return argc - optind == NR_DIFF_SIDES ? 0 :
						usage_error("name two traces");
}

static int compare_traces(const struct request *request, char **paths)
{
	struct trace_reader *readers[NR_DIFF_SIDES];
	struct diff diff = {};
	int opened = 0, err = 0;

	while (!err && opened < NR_DIFF_SIDES) {
		err = trace_open(paths[opened], request->instr_maps[opened],
				 &readers[opened]);
		opened += !err;
	}
	if (!err)
		err = diff_read(&diff, readers, &request->functions,
				request->order);
	if (!err && request->json)
		diff_print_json(&diff, paths, request->limit);
	else if (!err)
		diff_print_text(&diff, paths, request->limit);

	diff_release(&diff);
	while (opened--)
		trace_close(readers[opened]);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_diff(int argc, char **argv)
{
	struct request request = { .limit = LIMIT_UNSET };
	int status = parse_options(argc, argv, &request);

	if (!status)
		status = compare_traces(&request, argv + optind);
	vec_free(&request.functions.patterns);
	return status;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "Show what changed for each function between two traces",
	.help = "Usage: xtracectl diff FILE FILE [OPTION...]\n"
		"\n"
		"Show each function's figures in the second trace, and how they compare with\n"
		"the first. The largest changes come first.\n"
		"\n"
		"  -f, --function GLOB     only these functions (repeatable)\n"
		"  -s, --sort self|total|calls|p50|p99\n"
		"                          order by the change in this (default: self)\n"
		"  -n, --limit N           show N functions, or all for 0 (default: 30 as text)\n"
		"      --json              print JSON\n" INPUT_HELP,
	.run = run_diff,
};
