// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/ioctl.h>
#include <unistd.h>

#include "ctl/util/log.h"
#include "ctl/util/text.h"

#define MESSAGE_MAX 4096

static log_printer_t *print = log_to_stderr;
/* Guarded by stderr's own lock. */
static bool progress_shown;

void log_set_printer(log_printer_t *printer)
{
	print = printer;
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

void log_to_stderr(enum log_level level, const char *text)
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
	char *text __free = NULL;

	va_start(args, fmt);
	vsnprintf(raw, sizeof(raw), fmt, args);
	va_end(args);

	text = text_escape(raw);
	print(level, text);
}

void messages_add_error(struct messages *messages, enum log_level level,
			pid_t pid, int code)
{
	struct error error;

	if (!code)
		return;
	error = error_take(code);
	if (error.cause[0])
		vec_push(&messages->list,
			 (struct message){ level, pid, error_text(&error) });
}

void messages_print(struct messages *messages)
{
	vec_for_each(message, &messages->list) {
		log_message(message->level, "%s", message->text);
		free(message->text);
	}
	vec_free(&messages->list);
}
