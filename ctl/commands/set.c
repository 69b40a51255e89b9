// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/recording.h"
#include "ctl/control/client.h"
#include "ctl/util/log.h"
#include "ctl/util/text.h"
#include "ctl/util/units.h"

/* In the order given: a later pattern overrides an earlier one. */
static void describe(const struct record_options *options, json_t *request)
{
	vec_for_each(given, &options->given) {
		const struct option_row *row = given->row;

		if (row->repeats)
			json_array_append_new(
				json_object_get(request, "functions"),
				json_pack("{so sb}", "pattern",
					  json_text(given->text), "add",
					  row->letter == 'f'));
		else if (!strcmp(row->name, "args"))
			json_object_set_new(request, "args",
					    json_boolean(options->args));
		else
			json_object_set_new(
				request, "first_arg",
				json_boolean(!options->no_first_arg));
	}
}

static int parse(int argc, char **argv, json_t *request, pid_t *pid)
{
	struct record_options options = {};

	next_record_option(argc, argv, "", NULL, FOR_SET, &options);
	if (!options.given.count)
		return usage_error(
			"give something to change: -f, -x, --args or --first-arg");
	describe(&options, request);
	record_options_release(&options);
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
		"the change by the time this returns.\n\n",
	.place = FOR_SET,
	.run = set_main,
};
