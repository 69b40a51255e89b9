// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/recording.h"
#include "ctl/control/client.h"
#include "ctl/util/log.h"
#include "ctl/util/text.h"
#include "ctl/util/units.h"

static int take_option(json_t *request, int option)
{
	bool on, is_args = option == OPTION_ARGS;

	if (option == 'f' || option == 'x') {
		json_array_append_new(json_object_get(request, "functions"),
				      json_pack("{so sb}", "pattern",
						json_text(optarg), "add",
						option == 'f'));
		return 0;
	}
	if (parse_switch(is_args ? "--args" : "--first-arg", optarg, &on))
		return EXIT_USAGE;
	json_object_set_new(request, is_args ? "args" : "first_arg",
			    json_boolean(on));
	return 0;
}

static int parse(int argc, char **argv, json_t *request, pid_t *pid)
{
	static const struct option options[] = {
		{ "function", required_argument, NULL, 'f' },
		{ "exclude", required_argument, NULL, 'x' },
		{ "args", required_argument, NULL, OPTION_ARGS },
		{ "first-arg", required_argument, NULL, OPTION_FIRST_ARG },
		{},
	};
	bool any = false;
	int option;

	while ((option = next_option(argc, argv, "f:x:", options)) != -1) {
		if (take_option(request, option))
			return EXIT_USAGE;
		any = true;
	}
	if (!any)
		return usage_error(
			"give something to change: -f, -x, --args or --first-arg");
	return parse_only_pid(argc, argv, pid);
}

static int set_main(int argc, char **argv)
{
	json_t *result,
		*request = json_pack("{ss s[]}", "command", "set", "functions");
	pid_t pid = 0;
	u64 count;

	if (parse(argc, argv, request, &pid)) {
		json_decref(request);
		return EXIT_USAGE;
	}
	if (control_ask_about(pid, request, &result))
		return EXIT_FAILURE;
	count = json_integer_value(json_object_get(result, "functions"));
	pr_info("process %d now has %" PRIu64 " function%s traced", pid, count,
		plural(count));
	json_decref(result);
	return EXIT_SUCCESS;
}

const struct command set_command = {
	.name = "set",
	.summary = "Change what a live attachment records",
	.help = "Usage: xtracectl set PID OPTION...\n\n"
		"Change a live attachment, and the children that it follows. Every thread obeys\n"
		"the change by the time this returns.\n\n"
		"  -f, --function GLOB     add these functions (repeatable)\n"
		"  -x, --exclude GLOB      remove these functions (repeatable)\n"
		"      --args on|off       capture arguments and results\n"
		"      --first-arg on|off  log the first argument of xray_log_args functions\n",
	.run = set_main,
};
