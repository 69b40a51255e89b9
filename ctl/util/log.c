// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "ctl/util/log.h"
#include "ctl/util/text.h"

#define MESSAGE_MAX 4096

static __thread log_sink_t *thread_sink;
static __thread void *thread_sink_context;
/* Guarded by stderr's own lock. */
static bool progress_shown;

void log_redirect(log_sink_t *sink, void *context)
{
	thread_sink = sink;
	thread_sink_context = context;
}

void log_discard(void *context, enum log_level level, const char *text)
{
}

static void keep_message(void *context, enum log_level level, const char *text)
{
	struct log_capture *capture = context;

	if (level == LOG_LEVEL_INFO || capture->has_error ||
	    (level == LOG_LEVEL_WARNING && capture->text[0]))
		return;
	snprintf(capture->text, sizeof(capture->text), "%s", text);
	capture->has_error = level == LOG_LEVEL_ERROR;
}

void log_capture_begin(struct log_capture *capture)
{
	*capture = (struct log_capture){
		.outer_sink = thread_sink,
		.outer_context = thread_sink_context,
	};
	log_redirect(keep_message, capture);
}

void log_capture_end(struct log_capture *capture)
{
	log_redirect(capture->outer_sink, capture->outer_context);
}

void progress_clear(void)
{
	flockfile(stderr);
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
	funlockfile(stderr);
}

void progress(const char *fmt, ...)
{
	struct winsize window;
	char line[256];
	va_list args;
	int width;

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window))
		return;
	/* A line that wraps could not be rewritten. */
	width = window.ws_col ? window.ws_col - 1 : 79;

	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);

	flockfile(stderr);
	fprintf(stderr, "\r%.*s\033[K", width, line);
	progress_shown = true;
	funlockfile(stderr);
}

static void print_message(enum log_level level, const char *text)
{
	const char *program = program_invocation_short_name;

	flockfile(stderr);
	progress_clear();
	if (level == LOG_LEVEL_INFO)
		fprintf(stderr, "%s\n", text);
	else
		fprintf(stderr, "%s: %s%s\n", program,
			level == LOG_LEVEL_WARNING ? "warning: " : "", text);
	funlockfile(stderr);
}

void log_message(enum log_level level, const char *fmt, ...)
{
	char raw[MESSAGE_MAX];
	va_list args;
	char *text;

	va_start(args, fmt);
	vsnprintf(raw, sizeof(raw), fmt, args);
	va_end(args);

	text = text_escape(raw);
	if (thread_sink)
		thread_sink(thread_sink_context, level, text);
	else
		print_message(level, text);
	free(text);
}

int fail_errno(const char *fmt, ...)
{
	int err = errno > 0 ? errno : EIO;
	char what[MESSAGE_MAX];
	va_list args;

	va_start(args, fmt);
	vsnprintf(what, sizeof(what), fmt, args);
	va_end(args);
	return fail(-err, "%s: %s", what, strerror(err));
}
