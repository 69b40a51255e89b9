// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/scope_options.h"
#include "ctl/util/units.h"

static int take_pid(struct scope *scope)
{
	u64 pid;

	if (parse_count("--pid", optarg, INT32_MAX, &pid))
		return EXIT_USAGE;
	scope->pid = pid;
	return pid ? 0 : usage_error("--pid must be at least 1");
}

int scope_take_option(struct scope *scope, int option)
{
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
	}
	return 0;
}

int scope_apply(struct scope *scope, const struct catalog *catalog)
{
	int ret = scope_resolve(scope, catalog);

	if (ret == -EINVAL)
		return EXIT_USAGE;
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}
