// SPDX-License-Identifier: GPL-2.0-only
/* Forks, turns into a daemon, closes its descriptors and runs other programs. */
#include <signal.h>

#include "selftests/targets/family.h"

#define MAX_WORKERS 8

static char **next_program;
static pid_t workers[MAX_WORKERS];
static int nr_workers;
static sigset_t go;

UNTRACED static long new_child(long unused)
{
	return hand_over(fork());
}

/* Each child makes a few calls at once, whether it has been noticed or not. */
UNTRACED static long brief_children(long count)
{
	for (long i = 0; i < count; i++) {
		pid_t pid = fork();

		if (!pid)
			leave(calls(10));
		MUST(await_child(pid) == 10);
	}
	return count;
}

/* A worker of a pre-forking server: it waits, and then makes @count calls. */
UNTRACED static long prefork(long count)
{
	pid_t pid = fork();
	int number;

	if (!pid) {
		sigwait(&go, &number);
		calls(count);
		leave(0);
	}
	MUST(pid > 0 && nr_workers < MAX_WORKERS);
	workers[nr_workers++] = pid;
	return pid;
}

UNTRACED static long run_workers(long unused)
{
	for (int i = 0; i < nr_workers; i++)
		kill(workers[i], SIGUSR1);
	for (int i = 0; i < nr_workers; i++)
		MUST(await_child(workers[i]) == 0);
	return nr_workers;
}

UNTRACED static long become_daemon(long unused)
{
	MUST(!daemon(1, 1));
	return getpid();
}

UNTRACED static long close_descriptors(long unused)
{
	closefrom(STDERR_FILENO + 1);
	return 0;
}

/* The answer is the new program's "ready". */
UNTRACED static long exec(long unused)
{
	MUST(execv(next_program[0], next_program) == 0);
	return 0;
}

UNTRACED static long effective_uid(long unused)
{
	return geteuid();
}

UNTRACED int main(int argc, char **argv)
{
	static const struct request requests[] = {
		REQUEST(calls),
		REQUEST(leave),
		REQUEST(new_child),
		REQUEST(brief_children),
		REQUEST(prefork),
		REQUEST(run_workers),
		REQUEST(become_daemon),
		REQUEST(close_descriptors),
		REQUEST(exec),
		REQUEST(effective_uid),
		{},
	};

	next_program = argv + 1;
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	return serve(requests);
}
