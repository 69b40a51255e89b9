// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/commands/input.h"
#include "ctl/util/log.h"

/* Quit if it fits one screen, cut long lines, and leave the text behind. */
#define LESS_OPTIONS  "FSX"
#define DEFAULT_PAGER "command -v less > /dev/null && exec less; exec cat"

static pid_t pager;
static int terminal_out = -1, terminal_err = -1;

static void wait_for_pager(void)
{
	dup2(terminal_out, STDOUT_FILENO);
	dup2(terminal_err, STDERR_FILENO);
	waitpid(pager, NULL, 0);
}

/* The shell must not get the terminal back while the pager has it. */
static void on_signal(int number)
{
	wait_for_pager();
	_exit(number == SIGPIPE ? EXIT_SUCCESS : 128 + number);
}

static int spawn_pager(const char *command, int input)
{
	const char *argv[] = { "sh", "-c", command, NULL };
	posix_spawn_file_actions_t actions;
	int err;

	setenv("LESS", LESS_OPTIONS, 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	err = posix_spawn(&pager, "/bin/sh", &actions, NULL, (char **)argv,
			  environ);
	posix_spawn_file_actions_destroy(&actions);
	return -err;
}

static void redirect_output(int fd)
{
	terminal_out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	terminal_err = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	progress_clear();
	dup2(fd, STDOUT_FILENO);
	if (isatty(STDERR_FILENO))
		dup2(fd, STDERR_FILENO);
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	signal(SIGPIPE, on_signal);
}

void pager_start(const struct input *input)
{
	const char *command = getenv("XTRACE_PAGER") ?: getenv("PAGER");
	static bool tried;
	int ends[2];

	if (tried || input->no_pager)
		return;
	tried = true;
	if ((command && !command[0]) || !isatty(STDOUT_FILENO) ||
	    pipe2(ends, O_CLOEXEC))
		return;
	if (spawn_pager(command ?: DEFAULT_PAGER, ends[0]))
		pager = 0;
	else
		redirect_output(ends[1]);
	close(ends[0]);
	close(ends[1]);
}

void pager_finish(void)
{
	if (!pager)
		return;
	fflush(stdout);
	wait_for_pager();
}
