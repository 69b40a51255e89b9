// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/commands/background.h"
#include "ctl/commands/report.h"
#include "ctl/commands/session.h"

static int record(struct record_options *options, const pid_t *pids,
		  size_t count)
{
	struct session session;
	const char *written;
	char *trace = NULL;
	int err;

	err = session_open(&session, options);
	for (size_t i = 0; i < count && !err; i++)
		recorder_add(session.recorder, pids[i]);
	if (!err)
		err = session_start(&session);
	if (!err) {
		session_run(&session);
		session_explain_end(&session);
		err = session_finish(&session);
		written = recorder_status(session.recorder).last_written;
		trace = written ? xstrdup(written) : NULL;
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
	struct record_options options;
	int status = 0;

	record_options_init(&options);
	options.output = DEFAULT_TRACE;
	next_record_option(argc, argv, "", NULL, FOR_ATTACH, &options);
	if (optind == argc)
		status = usage_error(
			"give the id or the name of a process to trace");
	for (int i = optind; i < argc && !status; i++)
		status = parse_pid(argv[i], &pids[i - optind]);
	if (!status && options.background)
		status = argc - optind > 1 ?
				 usage_error("--background takes one process") :
				 attach_in_background(&options, pids[0]);
	else if (!status)
		status = record(&options, pids, argc - optind);
	record_options_release(&options);
	free(pids);
	return status;
}

const struct command attach_command = {
	.name = "attach",
	.summary = "Record running processes",
	.help = "Usage: xtracectl attach [OPTION...] PID|NAME...\n\n"
		"Record the calls of running processes until Ctrl-C, --duration or their exit.\n"
		"Then restore their code and print a short report.\n\n",
	.place = FOR_ATTACH,
	.run = attach_main,
};
