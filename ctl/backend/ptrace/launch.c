// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/backend/ptrace/guard.h"
#include "ctl/backend/ptrace/launch.h"
#include "ctl/backend/ptrace/startup.h"
#include "ctl/util/alloc.h"
#include "ctl/util/log.h"

#define EXIT_NOT_RUN 127

/* The program is held by SIGSTOP, since ptrace would shut a backend out. */
struct launch {
	pid_t pid;
};

static void __attribute__((noreturn)) become(char *const argv[],
					     const sigset_t *mask, int parent)
{
	char go;
	int err;

	/* Yama would not let the guard in: it is no ancestor. */
	if (guard_pid())
		prctl(PR_SET_PTRACER, guard_pid());
	/* Do not stay held for good if the tracer dies. */
	prctl(PR_SET_PDEATHSIG, SIGCONT);
	if (TEMP_FAILURE_RETRY(recv(parent, &go, 1, 0)) != 1)
		_exit(EXIT_NOT_RUN);

	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(argv[0], argv);
	err = errno;
	send(parent, &err, sizeof(err), MSG_NOSIGNAL);
	_exit(EXIT_NOT_RUN);
}

static void kill_and_reap(pid_t pid)
{
	int status;

	kill(pid, SIGKILL);
	while (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid &&
	       WIFSTOPPED(status))
		continue;
}

static int explain_end(const char *program, int child)
{
	int err;

	if (recv(child, &err, sizeof(err), MSG_DONTWAIT) != sizeof(err))
		return fail(
			-ECHILD,
			"cannot run %s: it ended while its libraries were being loaded",
			program);
	if (err == ENOENT)
		return fail(
			-ENOENT,
			"cannot run %s: no such program; check the name and PATH",
			program);
	return fail(-err, "cannot run %s: %s", program, strerror(err));
}

static int start_up(const char *program, pid_t pid, int child)
{
	int err;

	if (ptrace(PTRACE_SEIZE, pid, 0, STARTUP_OPTIONS))
		return fail(
			-errno,
			"cannot run %s: ptrace is denied, by a debugger that follows children or by a security policy; start it yourself and use 'xtracectl attach'",
			program);
	send(child, "", 1, MSG_NOSIGNAL);
	err = startup_run(pid);
	return err == -ESRCH ? explain_end(program, child) : err;
}

int launch_start(char *const argv[], const sigset_t *mask,
		 struct launch **launch)
{
	int sockets[2], err;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return fail_errno("cannot run %s", argv[0]);
	pid = fork();
	if (!pid) {
		close(sockets[0]);
		become(argv, mask, sockets[1]);
	}
	err = pid < 0 ? fail_errno("cannot run %s", argv[0]) : 0;
	close(sockets[1]);
	err = err ?: start_up(argv[0], pid, sockets[0]);
	close(sockets[0]);
	if (err) {
		if (pid > 0)
			kill_and_reap(pid);
		return err;
	}

	*launch = xmalloc(sizeof(**launch));
	(*launch)->pid = pid;
	return 0;
}

pid_t launch_pid(const struct launch *launch)
{
	return launch->pid;
}

int launch_release(struct launch *launch)
{
	int err = 0;

	if (kill(launch->pid, SIGCONT))
		err = fail_errno("cannot start process %d", launch->pid);
	free(launch);
	return err;
}

void launch_abort(struct launch *launch)
{
	kill_and_reap(launch->pid);
	free(launch);
}
