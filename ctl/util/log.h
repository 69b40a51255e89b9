/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Messages for the user, on stderr. Failures are values instead: see error.h.
 * Control characters are escaped, so names from a target are safe to pass.
 */
#ifndef XTRACE_UTIL_LOG_H
#define XTRACE_UTIL_LOG_H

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

#endif
