// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/choose.h"
#include "ctl/commands/pager.h"
#include "ctl/commands/print/tree.h"
#include "ctl/commands/scope_options.h"
#include "ctl/commands/view_options.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

enum {
	OPT_MIN_DURATION = OPT_AFTER_SCOPE,
	OPT_FOLD,
};

struct request {
	struct tree_options options;
	struct tree_printer printer;
	struct scope scope;
	struct view_options shown;
};

static int parse_depth(const char *text, u32 *depth)
{
	u64 number;

	if (parse_count("--depth", text, INT32_MAX, &number))
		return EXIT_USAGE;
	*depth = number;
	return number ? 0 : usage_error("--depth must be at least 1");
}

static int parse_fold(const char *text, enum tree_fold *fold)
{
	if (!strcmp(text, "repeats"))
		*fold = TREE_FOLD_REPEATS;
	else if (!strcmp(text, "all"))
		*fold = TREE_FOLD_ALL;
	else if (!strcmp(text, "none"))
		*fold = TREE_FOLD_NONE;
	else
		return usage_error(
			"--fold takes repeats, all or none, not '%s'", text);
	return 0;
}

static int take_option(struct request *request, int option)
{
	struct tree_options *options = &request->options;

	switch (option) {
	case OPT_MIN_DURATION:
		return parse_time("--min-duration", optarg,
				  &options->min_duration_ns);
	case 'D':
		return parse_depth(optarg, &options->max_depth);
	case OPT_FOLD:
		return parse_fold(optarg, &options->fold);
	default:
		return scope_take_option(&request->scope, option);
	}
	return 0;
}

static int parse_options(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "function", required_argument, NULL, 'f' },
		{ "exclude", required_argument, NULL, 'x' },
		{ "min-duration", required_argument, NULL, OPT_MIN_DURATION },
		{ "depth", required_argument, NULL, 'D' },
		{ "thread", required_argument, NULL, 't' },
		{ "pid", required_argument, NULL, 'p' },
		{ "from", required_argument, NULL, OPT_FROM },
		{ "to", required_argument, NULL, OPT_TO },
		{ "fold", required_argument, NULL, OPT_FOLD },
		VIEW_OPTIONS,
		PAGER_OPTIONS,
		{},
	};
	int option;

	while ((option = next_option(argc, argv,
				     "D:" SCOPE_LETTERS VIEW_LETTERS,
				     options)) != -1)
		if (!view_take_option(&request->shown, option) &&
		    take_option(request, option))
			return EXIT_USAGE;
	return 0;
}

static void show_section(void *context, const struct tree_section *section)
{
	struct request *request = context;

	if (!request->shown.no_pager)
		pager_start();
	if (request->shown.json)
		tree_print_json(&request->printer, section);
	else
		tree_print_text(&request->printer, section);
}

static int show_trees(struct request *request, struct trace_reader *reader)
{
	const struct catalog *catalog = &reader->catalog;
	bool *roots = NULL, *excluded = NULL;
	int err;

	err = choose_functions(catalog, &request->scope.filter.functions,
			       &roots);
	if (!err)
		err = choose_functions(catalog, &request->scope.filter.excluded,
				       &excluded);
	request->options.scope = &request->scope;
	request->options.from = request->scope.from;
	request->options.to = request->scope.to;
	request->options.roots = roots;
	request->options.excluded = excluded;
	request->printer.catalog = catalog;
	request->printer.wall_clock = request->shown.wall_clock;
	if (!err)
		err = tree_read(reader, &request->options, show_section,
				request);
	if (!err && !request->printer.sections)
		pr_info("no calls to show; 'xtracectl report' lists what the trace holds");
	pager_finish();
	free(roots);
	free(excluded);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_tree(int argc, char **argv)
{
	struct request request = {};
	struct trace_reader *reader;
	int status = parse_options(argc, argv, &request) ?:
			     view_open(argc, argv, &request.shown, &reader);

	if (!status) {
		status = scope_apply(&request.scope, &reader->catalog) ?:
				 show_trees(&request, reader);
		trace_close(reader);
	}
	scope_release(&request.scope);
	return status;
}

const struct command tree_command = {
	.name = "tree",
	.summary = "Show each thread's call tree",
	.help = "Usage: xtracectl tree [FILE] [OPTION...]\n"
		"\n"
		"Show each thread's calls in order, with their durations, arguments and\n"
		"results. FILE defaults to " DEFAULT_TRACE ".\n"
		"\n"
		"  -f, --function GLOB     only these functions and their callees (repeatable)\n"
		"  -x, --exclude GLOB      leave out these and their callees (repeatable)\n"
		"      --min-duration TIME leave out shorter calls\n"
		"  -D, --depth N           show N levels of calls\n"
		"  -t, --thread THREAD     only this thread id, or names that match this glob\n"
		"  -p, --pid PID           only this process\n"
		"      --from WHEN         only calls that overlap a time since recording began\n"
		"                          (1.5s) or a time of day (14:03:07.25) and later\n"
		"      --to WHEN           only calls that began by then\n"
		"      --fold repeats|all|none\n"
		"                          join calls that repeat (the default), all of a\n"
		"                          caller's calls of one function, or none\n"
		"  -w, --wall-clock        show dates and times of day\n"
		"      --no-pager          do not page on a terminal\n"
		"      --json              print a JSON object for each line\n" INPUT_HELP,
	.run = run_tree,
};
