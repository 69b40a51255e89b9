/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Messages for the user, on stderr. Failures are values instead: see error.h.
 * Control characters are escaped, so names from a target are safe to pass.
 */
#ifndef XTRACE_UTIL_LOG_H
#define XTRACE_UTIL_LOG_H

#include <sys/types.h>

#include "ctl/util/alloc.h"
#include "ctl/util/error.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
};

void log_message(enum log_level level, const char *fmt, ...) __printf(2, 3);

#define pr_warn(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define pr_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)

/* Rewrite the progress line, or erase it. Shown only on a terminal. */
void progress(const char *fmt, ...) __printf(1, 2);
void progress_clear(void);

/*
 * For a program whose stderr is no place for plain lines: have @printer show all
 * its messages. Call it once, before any thread starts.
 */
typedef void log_printer_t(enum log_level level, const char *text);
void log_set_printer(log_printer_t *printer);
/* The default. */
log_printer_t log_to_stderr;

/* Messages for the user, kept by code that has no say in how they are shown. */
struct message {
	enum log_level level;
	/* The process that it is about, or 0. */
	pid_t pid;
	char *text;
};

/* Oldest first. All zeroes is none. */
struct messages {
	VEC(struct message) list;
};

#define messages_add(messages, level, pid, ...) \
	vec_push(&(messages)->list,             \
		 (struct message){ level, pid, format(__VA_ARGS__) })

/* Take the description of failure @code, and add it if it has one. */
void messages_add_error(struct messages *messages, enum log_level level,
			pid_t pid, int code);
/* Log them all, and release them. */
void messages_print(struct messages *messages);

#endif
