// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/background.h"
#include "ctl/commands/report.h"
#include "ctl/commands/session.h"

static int record(struct recording *recording, const pid_t *pids, size_t count)
{
	struct session session;
	char *trace = NULL;
	int err;

	err = session_open(&session, recording) ?:
		      session_attach(&session, pids, count);
	if (!err) {
		session_run(&session);
		session_explain_end(&session);
		err = session_finish(&session);
		if (session.recorder->storage.last_written)
			trace = xstrdup(session.recorder->storage.last_written);
	}
	session_close(&session);

	if (trace && report_print_short(trace))
		err = -EIO;
	free(trace);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int attach_main(int argc, char **argv)
{
	pid_t *pids = xcalloc(argc, sizeof(*pids));
	struct recording recording;
	int status = recording_parse(&recording, argc, argv, false);

	if (!status && optind == argc)
		status = usage_error("give the id of a process to trace");
	for (int i = optind; i < argc && !status; i++)
		status = parse_pid(argv[i], &pids[i - optind]);
	if (!status && recording.background)
		status = argc - optind > 1 ?
				 usage_error("--background takes one process") :
				 attach_in_background(&recording, pids[0]);
	else if (!status)
		status = record(&recording, pids, argc - optind);
	recording_release(&recording);
	free(pids);
	return status;
}

const struct command attach_command = {
	.name = "attach",
	.summary = "Record running processes",
	.help = "Usage: xtracectl attach [OPTION...] PID...\n\n"
		"Record the calls of running processes until Ctrl-C, --duration or their exit.\n"
		"Then restore their code and print a short report.\n\n" TRACING_HELP STORING_HELP
		"      --background        hand the attachment to xtraced, and return\n",
	.run = attach_main,
};
