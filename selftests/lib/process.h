/* SPDX-License-Identifier: GPL-2.0-only */
/* Child processes, with pipes on their standard streams. */
#ifndef SELFTESTS_LIB_PROCESS_H
#define SELFTESTS_LIB_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The user "nobody". */
#define OTHER_UID 65534

struct capture {
	int fd; /* -1 after the end of the stream */
	size_t size;
	size_t consumed; /* by the functions that read lines */
};

struct process {
	pid_t pid;
	int status; /* exit code, or 128 + signal; -1 until waited for */
	char *out;  /* all of stdout so far */
	char *err;  /* all of stderr so far */
	/* In bytes, once waited for. */
	size_t peak_memory;

	char *name;
	int pidfd;
	int stdin_fd;
	struct capture out_capture;
	struct capture err_capture;
};

/* Searches PATH. The child is killed when the thread that started it ends. */
struct process *process_start(const char *const argv[]);
struct process *process_start_as(uid_t uid, const char *const argv[]);

/* Starts a program of selftests/targets/: target_start("name", "argument"). */
#define target_start(...) target_start_argv(ARGV(__VA_ARGS__))
struct process *target_start_argv(const char *const argv[]);

/* Runs a command to its end: run_command("ls", "-l")->out. */
#define run_command(...) process_finish(process_start(ARGV(__VA_ARGS__)))

/* Writes @line and a newline to stdin. */
void process_send(struct process *process, const char *line);

/* The next line of stdout, without its newline. */
char *process_read_line(struct process *process);

/* Reads the next line of stdout, which must be @line. */
void process_expect(struct process *process, const char *line);

/* Sends @line and returns the answer. */
char *process_ask(struct process *process, const char *line);

/* The next line of stderr that starts with @prefix. */
char *process_await_stderr(struct process *process, const char *prefix);

/* Its pid, for a command line. */
char *id_of(const struct process *process);

bool process_alive(const struct process *process);

/* Closes stdin and waits for the end. A sanitizer's report fails the test. */
struct process *process_finish(struct process *process);

/* The same, returning the status; process_stop() sends a signal first. */
int process_wait(struct process *process);
int process_stop(struct process *process, int signal);

/* Fails the test, showing what the process has written. */
void process_fail(const struct process *process, const char *what)
	__attribute__((noreturn));

/* One NULL-terminated list from two. */
const char **argv_join(const char *const first[], const char *const second[]);

#endif
