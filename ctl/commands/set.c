// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/recording.h"
#include "ctl/control/client.h"
#include "ctl/util/log.h"
#include "ctl/util/text.h"
#include "ctl/util/units.h"

static int set_main(int argc, char **argv)
{
	struct record_options options = {};
	json_t *result, *request, *change;
	pid_t pid = 0;
	u64 count;

	next_record_option(argc, argv, "", NULL, FOR_SET, &options);
	if (!options.given.count)
		return usage_error(
			"give something to change: -f, -x, --args or --first-arg");
	options_to_json(&options, FOR_SET, &change);
	record_options_release(&options);
	request = json_pack("{ss so}", "command", "change", "options", change);
	if (parse_only_pid(argc, argv, &pid)) {
		json_decref(request);
		return EXIT_USAGE;
	}
	if (control_ask_about(pid, request, &result))
		return EXIT_FAILURE;
	count = json_get_int(result, "functions");
	pr_info("process %d now has %" PRIu64 " function%s traced", pid, count,
		plural(count));
	json_decref(result);
	return EXIT_SUCCESS;
}

const struct command set_command = {
	.name = "set",
	.summary = "Change what a live attachment records",
	.help = "Usage: xtracectl set PID|NAME OPTION...\n\n"
		"Change a live attachment, and the children that it follows. Every thread obeys\n"
		"the change by the time this returns.\n\n",
	.place = FOR_SET,
	.run = set_main,
};
