// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/open.h"
#include "ctl/commands/input.h"
#include "ctl/process/find.h"
#include "ctl/trace/catalog.h"
#include "ctl/util/units.h"

static int take_pid(struct scope *scope)
{
	u64 pid;

	scope->comm = looks_like_pid(optarg) ? NULL : optarg;
	scope->pid = 0;
	if (scope->comm)
		return 0;
	if (parse_count("--pid", optarg, INT32_MAX, &pid))
		return EXIT_USAGE;
	scope->pid = pid;
	return pid ? 0 : usage_error("--pid must be at least 1");
}

static int take_option(struct input *input, const struct input_ops *ops,
		       int option)
{
	struct scope *scope = &input->scope;

	switch (option) {
	case 'f':
		vec_push(&scope->filter.functions.patterns, optarg);
		break;
	case 'x':
		vec_push(&scope->filter.excluded.patterns, optarg);
		break;
	case OPT_OBJECT:
		vec_push(&scope->filter.objects.patterns, optarg);
		break;
	case 't':
		scope->thread = optarg;
		break;
	case 'p':
		return take_pid(scope);
	case OPT_FROM:
		scope->from_text = optarg;
		break;
	case OPT_TO:
		scope->to_text = optarg;
		break;
	case 'm':
		input->first_instr_map = input->first_instr_map ?: optarg;
		input->instr_map = optarg;
		break;
	case 'w':
		input->wall_clock = true;
		break;
	case OPT_NO_PAGER:
		input->no_pager = true;
		break;
	case OPT_JSON:
		input->json = true;
		break;
	default:
		return ops->take_option(input, option);
	}
	return 0;
}

int input_parse(struct input *input, const struct input_ops *ops, int argc,
		char **argv)
{
	int option;

	while ((option = next_option(argc, argv, ops->letters, ops->options)) !=
	       -1)
		if (take_option(input, ops, option))
			return EXIT_USAGE;
	if (ops->check_usage && ops->check_usage(input, argc, argv))
		return EXIT_USAGE;
	return EXIT_SUCCESS;
}

static int show(struct input *input, const struct input_ops *ops)
{
	const struct catalog *catalog = &input->reader->catalog;
	int err;

	if (input->wall_clock && require_wall_clock(catalog))
		return EXIT_FAILURE;
	err = scope_resolve(&input->scope, catalog);
	if (err)
		return err == -ENOENT ? EXIT_FAILURE : EXIT_USAGE;
	err = ops->show(input);
	pager_finish();
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int open_and_show(struct input *input, const struct input_ops *ops,
			 char **operands)
{
	int status;

	if (operands[0] && operands[1] && ops->show_many)
		return ops->show_many(input, operands) ? EXIT_FAILURE :
							 EXIT_SUCCESS;
	if (operands[0] && operands[1])
		return usage_error("unexpected argument '%s'", operands[1]);
	input->path = operands[0] ?: DEFAULT_TRACE;
	if (trace_open(input->path, input->instr_map, &input->reader))
		return EXIT_FAILURE;
	status = show(input, ops);
	trace_close(input->reader);
	return status;
}

int input_run(struct input *input, const struct input_ops *ops, int argc,
	      char **argv)
{
	int status = input_parse(input, ops, argc, argv);

	if (!status)
		status = open_and_show(input, ops, argv + optind);
	scope_release(&input->scope);
	return status;
}
