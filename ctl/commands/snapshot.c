// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/recording.h"
#include "ctl/control/client.h"
#include "ctl/util/path.h"
#include "ctl/util/text.h"

static int snapshot_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "json", no_argument, NULL, 'j' },
		{},
	};
	const char *output = NULL;
	json_t *request, *result;
	bool json = false;
	int option, err;
	char *path __free = NULL;
	pid_t pid;

	while ((option = next_option(argc, argv, "o:", options)) != -1) {
		if (option == 'o')
			output = optarg;
		else
			json = true;
	}
	if (parse_only_pid(argc, argv, &pid))
		return EXIT_USAGE;

	request = json_pack("{ss}", "command", "snapshot");
	path = output ? path_absolute(output) : NULL;
	if (path)
		json_set_text(request, "output", path);
	err = control_ask_about(pid, request, &result);
	/* The daemon reaches the file by another name. */
	if (!err && path)
		json_set_text(result, "output", path);
	if (err)
		return EXIT_FAILURE;

	if (json) {
		json_print(stdout, result);
		return EXIT_SUCCESS;
	}
	text_print(stdout, json_get_text(result, "output") ?: "");
	putchar('\n');
	json_decref(result);
	return EXIT_SUCCESS;
}

const struct command snapshot_command = {
	.name = "snapshot",
	.summary = "Save a flight recorder's history",
	.help = "Usage: xtracectl snapshot [OPTION...] PID|NAME\n\n"
		"Save the history of a process that is traced with --flight or --trigger, and\n"
		"print the file's name. The recording goes on.\n\n"
		"  -o, --output FILE       where to write (default: the attachment's FILE,\n"
		"                          then FILE.1, FILE.2 and so on)\n"
		"      --json              print JSON\n",
	.run = snapshot_main,
};
