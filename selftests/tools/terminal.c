// SPDX-License-Identifier: GPL-2.0-only
#include <libgen.h>

#include "selftests/lib/check.h"
#include "selftests/tools/terminal.h"

#define PROMPT "prompt>"

void terminal_start(void)
{
	char *folder = dirname(strf("%s", xtracectl_path()));

	unsetenv("TMUX");
	setenv("PATH", strf("%s:%s", folder, getenv("PATH")), 1);
	process_start(ARGV(TMUX, "-D"));
	WAIT_UNTIL(!run_command(TMUX, "-N", "show", "-g")->status);
	tmux("new-session", "-d", "-x", "80", "-y", "24", "env",
	     "HISTFILE=", strf("PS1=%s", PROMPT), "bash", "--norc");
	terminal_await(PROMPT);
}

char *terminal_text(void)
{
	return tmux("capture-pane", "-p");
}

void terminal_await(const char *text)
{
	time_t deadline = deadline_start();
	char *seen;

	while (!strstr(seen = terminal_text(), text))
		keep_waiting(deadline, strf("'%s' in\n%s", text, seen));
}
