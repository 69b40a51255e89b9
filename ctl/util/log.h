/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Messages for the user, on stderr. A function that fails says why, once, where
 * the cause is known, and returns a negative errno; its callers stay silent.
 * Control characters are escaped, so names from a target are safe to pass.
 */
#ifndef XTRACE_UTIL_LOG_H
#define XTRACE_UTIL_LOG_H

#include "ctl/util/base.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
};

void log_message(enum log_level level, const char *fmt, ...) __printf(2, 3);

/* Report "what failed: why; what to do" and evaluate to @err. */
#define fail(err, ...)                                     \
	({                                                 \
		int __err = (err);                         \
		log_message(LOG_LEVEL_ERROR, __VA_ARGS__); \
		__err;                                     \
	})
#define pr_warn(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define pr_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)

/* Report a failed system call with errno's text, and return -errno. */
int fail_errno(const char *fmt, ...) __printf(1, 2);

/* Rewrite the progress line, or erase it. Shown only on a terminal. */
void progress(const char *fmt, ...) __printf(1, 2);
void progress_clear(void);

/* Send this thread's messages to @sink instead; NULL goes back to stderr. */
typedef void log_sink_t(void *context, enum log_level level, const char *text);
void log_redirect(log_sink_t *sink, void *context);
/* A sink for attempts whose failure is expected and handled. */
log_sink_t log_discard;

/* Hold back this thread's messages for a while. Captures nest. */
struct log_capture {
	/* The first error, or else the first warning, or empty. */
	char text[1024];
	bool has_error;
	log_sink_t *outer_sink;
	void *outer_context;
};

void log_capture_begin(struct log_capture *capture);
void log_capture_end(struct log_capture *capture);

#endif
