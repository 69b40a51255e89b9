// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "selftests/behaviour/gdb.h"
#include "selftests/lib/check.h"
#include "selftests/lib/observe.h"

#define END_OF_ANSWER "<end>"

const char *gdb_ask(struct process *gdb, const char *commands)
{
	const char *answer = "", *line;

	process_send(gdb, strf("%s\necho " END_OF_ANSWER "\\n", commands));
	while (!strstr(line = process_read_line(gdb), END_OF_ANSWER))
		answer = strf("%s%s\n", answer, line);
	return answer;
}

struct process *gdb_attach(pid_t pid)
{
	struct process *gdb = process_start(ARGV(
		"gdb", "-nx", "-q", "--readnever", "-iex", "set auto-load off",
		"-iex", "set auto-solib-add off", "-iex",
		"set breakpoint always-inserted on", "-iex", "set confirm off",
		"-iex", "set prompt", "-p", strf("%d", pid)));

	gdb_ask(gdb, "");
	if (status_number(pid, "TracerPid") != gdb->pid)
		process_fail(process_finish(gdb), "did not attach");
	return gdb;
}

void gdb_detach(struct process *gdb)
{
	gdb_ask(gdb, "delete\ndetach");
	if (process_wait(gdb))
		process_fail(gdb, "failed");
}
