// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/wait.h>

#include "ctl/backend/ptrace/launch.h"
#include "ctl/commands/session.h"
#include "ctl/process/dotnet_environment.h"
#include "ctl/util/log.h"

/* As shells have them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND	127
#define EXIT_SIGNALLED	128

struct run {
	struct session session;
	pid_t child;
};

/* Leaves it a zombie, so that its pid stays its own. */
static bool has_exited(pid_t child)
{
	siginfo_t info = {};

	return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) ||
	       info.si_pid;
}

/* The recording goes on for as long as the command takes to end. */
static bool pass_signal_on(struct session *session, int signal,
			   bool from_terminal)
{
	struct run *run = container_of(session, struct run, session);

	if (signal != SIGINT && signal != SIGTERM && signal != SIGHUP &&
	    signal != SIGQUIT)
		return false;
	if (has_exited(run->child))
		return false;
	if (!from_terminal)
		kill(run->child, signal);
	return true;
}

static int wait_for_child(struct run *run)
{
	int status = 0;

	while (!has_exited(run->child))
		loop_wait(&run->session.loop, 20 * NSEC_PER_MSEC);
	waitpid(run->child, &status, 0);
	return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) :
				     WEXITSTATUS(status);
}

static int run_command_line(struct run *run, char **argv)
{
	struct session *session = &run->session;
	struct launch *launch;
	int err, status;

	err = launch_start(argv, &session->original_mask, &launch);
	if (err)
		return err == -ENOENT ? EXIT_NOT_FOUND :
		       err == -EACCES ? EXIT_CANNOT_RUN :
					EXIT_FAILURE;
	run->child = launch_pid(launch);
	session->take_signal = pass_signal_on;

	if (session_attach(session, &run->child, 1)) {
		recorder_finish(session->recorder);
		launch_abort(launch);
		return EXIT_FAILURE;
	}
	err = launch_release(launch);
	session_run(session);
	if (session->recorder->last_end == END_EXEC)
		pr_info("the command called exec, which ends the trace; --follow would go on");
	err = session_finish(session) ?: err;

	status = wait_for_child(run);
	return status ?: err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_main(int argc, char **argv)
{
	struct record_options options;
	struct run run;
	int status = 0;

	record_options_init(&options);
	options.output = DEFAULT_TRACE;
	next_record_option(argc, argv, "+", NULL, FOR_RUN, &options);
	if (optind == argc)
		status = usage_error("give a command to run, after --");
	if (!status && options.dotnet &&
	    dotnet_environment_export(options.follow))
		status = EXIT_FAILURE;
	if (!status) {
		options.launched = true;
		status = session_open(&run.session, &options) ?
				 EXIT_FAILURE :
				 run_command_line(&run, argv + optind);
		session_close(&run.session);
	}
	record_options_release(&options);
	return status;
}

const struct command run_command = {
	.name = "run",
	.summary = "Start a program and record it",
	.help = "Usage: xtracectl run [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
		"Start COMMAND and record it from before its constructors. Its output and its\n"
		"exit status are passed on.\n\n",
	.place = FOR_RUN,
	.run = run_main,
};
