// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/recording.h"
#include "ctl/control/abandoned.h"
#include "ctl/control/client.h"
#include "ctl/record/recorder.h"

static int clean_up(const struct process *process, enum backend_choice choice)
{
	int result = recorder_clean_up(process, choice);

	if (result > 0)
		pr_info("process %d had no tracer; its code is restored",
			process->pid);
	else if (!result)
		pr_info("process %d is not being traced", process->pid);
	return min(result, 0);
}

static int detach_main(int argc, char **argv)
{
	struct record_options options = {};
	struct process process;
	pid_t pid;
	int err;

	next_record_option(argc, argv, "", NULL, FOR_DETACH, &options);
	record_options_release(&options);
	if (parse_only_pid(argc, argv, &pid))
		return EXIT_USAGE;
	if (process_open(pid, &process))
		return EXIT_FAILURE;

	err = control_ask(&process, json_pack("{ss}", "command", "detach"),
			  NULL);
	if (err == -ENOENT)
		err = clean_up(&process, options.backend);
	process_close(&process);
	if (!err)
		abandoned_clean_up();
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command detach_command = {
	.name = "detach",
	.summary = "End an attachment, or clean up after one",
	.help = "Usage: xtracectl detach [OPTION...] PID|NAME\n\n"
		"End the attachment to PID and the children that it follows. If its tracer has\n"
		"vanished, restore the code that it left patched.\n\n",
	.place = FOR_DETACH,
	.run = detach_main,
};
