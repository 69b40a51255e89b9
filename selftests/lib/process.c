// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/process.h"

/* The sanitizers' own status, 1, would pass for a clean refusal. */
#define SANITIZER_STATUS  99
#define SANITIZER_OPTIONS "exitcode=99:print_stacktrace=1"

#define READ_SIZE  65536
#define SHOWN_SIZE 4096

static void *resize(void *memory, size_t size)
{
	void *resized = realloc(memory, size);

	if (!resized)
		fail_test("out of memory");
	return resized;
}

static size_t argv_count(const char *const argv[])
{
	size_t count = 0;

	while (argv[count])
		count++;
	return count;
}

const char **argv_join(const char *const first[], const char *const second[])
{
	size_t head = argv_count(first), tail = argv_count(second) + 1;
	const char **argv = resize(NULL, (head + tail) * sizeof(*argv));

	memcpy(argv, first, head * sizeof(*argv));
	memcpy(argv + head, second, tail * sizeof(*argv));
	return argv;
}

static void __attribute__((noreturn))
exec_child(uid_t uid, const char *const argv[], int in, int out, int err)
{
	/* Under Yama, a tracer that is only a sibling needs leave. */
	if (geteuid())
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (uid != geteuid() &&
	    (setgroups(0, NULL) || setgid(uid) || setuid(uid)))
		fail_test("cannot become user %u: %m", uid);
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	/* A shell ignores the first two in a background job. */
	signal(SIGINT, SIG_DFL);
	signal(SIGQUIT, SIG_DFL);
	signal(SIGPIPE, SIG_DFL);
	setenv("ASAN_OPTIONS", SANITIZER_OPTIONS, 0);
	setenv("UBSAN_OPTIONS", SANITIZER_OPTIONS, 0);

	dup2(in, STDIN_FILENO);
	dup2(out, STDOUT_FILENO);
	dup2(err, STDERR_FILENO);
	execvp(argv[0], (char *const *)argv);
	fprintf(stderr, "cannot run %s: %m\n", argv[0]);
	_exit(127);
}

struct process *process_start_as(uid_t uid, const char *const argv[])
{
	struct process *process = resize(NULL, sizeof(*process));
	int in[2], out[2], err[2];
	pid_t pid;

	if (pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC) ||
	    pipe2(err, O_CLOEXEC))
		fail_test("cannot make a pipe: %m");
	signal(SIGPIPE, SIG_IGN);
	pid = fork();
	if (pid < 0)
		fail_test("cannot fork: %m");
	if (!pid)
		exec_child(uid, argv, in[0], out[1], err[1]);
	close(in[0]);
	close(out[1]);
	close(err[1]);

	*process = (struct process){
		.pid = pid,
		.status = -1,
		.out = strf("%s", ""),
		.err = strf("%s", ""),
		.name = strf("%s", argv[0]),
		.pidfd = syscall(SYS_pidfd_open, pid, 0),
		.stdin_fd = in[1],
		.out_capture.fd = out[0],
		.err_capture.fd = err[0],
	};
	if (process->pidfd < 0)
		fail_test("cannot open a pidfd: %m");
	return process;
}

struct process *process_start(const char *const argv[])
{
	return process_start_as(geteuid(), argv);
}

struct process *target_start_argv(const char *const argv[])
{
	const char **full = argv_join(ARGV(target_path(argv[0])), argv + 1);
	struct process *process = process_start(full);

	free(full);
	return process;
}

static const char *last_part(const char *text, size_t size)
{
	return size > SHOWN_SIZE ? text + size - SHOWN_SIZE : text;
}

void process_fail(const struct process *process, const char *what)
{
	fail_test("%s (pid %d, status %d) %s\nstdout: %s\nstderr: %s",
		  process->name, process->pid, process->status, what,
		  last_part(process->out, process->out_capture.size),
		  process->err);
}

static void close_once(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static void capture_read(struct capture *capture, char **text)
{
	char block[READ_SIZE];
	ssize_t length = read(capture->fd, block, sizeof(block));

	if (length <= 0) {
		close_once(&capture->fd);
		return;
	}
	*text = resize(*text, capture->size + length + 1);
	memcpy(*text + capture->size, block, length);
	capture->size += length;
	(*text)[capture->size] = '\0';
}

/*
 * Waits a while for output and takes it. Returns false once the process has
 * ended and its pipes are empty: its children may keep them open for longer.
 */
static bool pump(struct process *process, time_t deadline)
{
	/* In this order, an exit is seen only after all that was written. */
	struct pollfd fds[] = {
		{ .fd = process->pidfd, .events = POLLIN },
		{ .fd = process->out_capture.fd, .events = POLLIN },
		{ .fd = process->err_capture.fd, .events = POLLIN },
	};

	if (process->status >= 0)
		return false;
	if (deadline_passed(deadline))
		process_fail(process, "kept the test waiting for too long");
	if (poll(fds, 3, 1000) < 0 && errno != EINTR)
		fail_test("cannot poll: %m");
	if (fds[1].revents)
		capture_read(&process->out_capture, &process->out);
	if (fds[2].revents)
		capture_read(&process->err_capture, &process->err);
	return !fds[0].revents || fds[1].revents || fds[2].revents;
}

static char *next_line(struct process *process, struct capture *capture,
		       char *const *text)
{
	time_t deadline = deadline_start();

	do {
		const char *start = *text + capture->consumed;
		const char *end = strchr(start, '\n');

		if (end) {
			capture->consumed += end - start + 1;
			return strf("%.*s", (int)(end - start), start);
		}
	} while (pump(process, deadline));

	process_fail(process_finish(process), "ended before an awaited line");
}

char *process_read_line(struct process *process)
{
	return next_line(process, &process->out_capture, &process->out);
}

char *process_await_stderr(struct process *process, const char *prefix)
{
	for (;;) {
		char *line = next_line(process, &process->err_capture,
				       &process->err);

		if (!strncmp(line, prefix, strlen(prefix)))
			return line;
		free(line);
	}
}

void process_expect(struct process *process, const char *line)
{
	char *seen = process_read_line(process);

	if (strcmp(seen, line) != 0)
		process_fail(process, strf("said '%s', not '%s'", seen, line));
	free(seen);
}

void process_send(struct process *process, const char *line)
{
	if (dprintf(process->stdin_fd, "%s\n", line) < 0)
		process_fail(process_finish(process), "no longer reads stdin");
}

char *process_ask(struct process *process, const char *line)
{
	process_send(process, line);
	return process_read_line(process);
}

char *id_of(const struct process *process)
{
	return strf("%d", process->pid);
}

bool process_alive(const struct process *process)
{
	struct pollfd ended = { .fd = process->pidfd, .events = POLLIN };

	return process->status < 0 && poll(&ended, 1, 0) == 0;
}

struct process *process_finish(struct process *process)
{
	time_t deadline = deadline_start();
	struct rusage usage;
	int status;

	if (process->status >= 0)
		return process;
	close_once(&process->stdin_fd);
	while (pump(process, deadline))
		continue;
	if (TEMP_FAILURE_RETRY(wait4(process->pid, &status, 0, &usage)) < 0)
		fail_test("cannot wait for %s: %m", process->name);
	process->status = WIFEXITED(status) ? WEXITSTATUS(status) :
					      128 + WTERMSIG(status);
	process->peak_memory = usage.ru_maxrss * 1024;
	close_once(&process->pidfd);
	close_once(&process->out_capture.fd);
	close_once(&process->err_capture.fd);

	if (process->status == SANITIZER_STATUS)
		process_fail(process, "was stopped by a sanitizer");
	return process;
}

int process_wait(struct process *process)
{
	return process_finish(process)->status;
}

int process_stop(struct process *process, int signal)
{
	if (process->status < 0)
		kill(process->pid, signal);
	return process_wait(process);
}
