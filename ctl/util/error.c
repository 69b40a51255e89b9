// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "ctl/util/log.h"

#define SEPARATOR "; "

static __thread struct error last;

/* The format is cut, not the text: a name from a target may hold a "; " too. */
__printf(1, 0) static size_t cause_length(const char *fmt, va_list args)
{
	const char *end = strstr(fmt, SEPARATOR);
	char *cause __free =
		must_alloc(strndup(fmt, end ? end - fmt : INT32_MAX));
	int length = vsnprintf(NULL, 0, cause, args);

	return max(length, 0);
}

void error_set(int code, const char *fmt, ...)
{
	int saved_errno = errno;
	va_list args, again;
	size_t length;
	char *text __free = NULL;

	va_start(args, fmt);
	va_copy(again, args);
	text = vformat(fmt, args);
	length = cause_length(fmt, again);
	va_end(again);
	va_end(args);

	last.code = code;
	snprintf(last.cause, sizeof(last.cause), "%.*s", (int)length, text);
	snprintf(last.hint, sizeof(last.hint), "%s",
		 text[length] ? text + length + strlen(SEPARATOR) : "");
	errno = saved_errno;
}

int fail_errno(const char *fmt, ...)
{
	int err = errno > 0 ? errno : EIO;
	va_list args;
	char *what __free = NULL;

	va_start(args, fmt);
	what = vformat(fmt, args);
	va_end(args);
	error_set(-err, "%s: %s", what, strerror(err));
	return -err;
}

int error_prefix(int code, const char *fmt, ...)
{
	struct error error = error_take(code);
	va_list args;
	char *prefix __free = NULL;

	if (!error.cause[0])
		return code;
	va_start(args, fmt);
	prefix = vformat(fmt, args);
	va_end(args);
	if (error.hint[0])
		error_set(code, "%s%s; %s", prefix, error.cause, error.hint);
	else
		error_set(code, "%s%s", prefix, error.cause);
	return code;
}

struct error error_take(int code)
{
	if (!code)
		return (struct error){};
	if (last.code != code) {
		last.code = code;
		last.cause[0] = last.hint[0] = '\0';
	}
	return error_take_last();
}

struct error error_take_last(void)
{
	struct error error = last;

	last.code = 0;
	last.cause[0] = last.hint[0] = '\0';
	return error;
}

int error_raise(const struct error *error)
{
	/* Clean-up that succeeds must not erase why it was needed. */
	if (error->code)
		last = *error;
	return error->code;
}

char *error_text(const struct error *error)
{
	if (!error->cause[0])
		return xstrdup(strerror(-error->code));
	return format("%s%s%s", error->cause, error->hint[0] ? SEPARATOR : "",
		      error->hint);
}

void error_print(const struct error *error)
{
	char *text __free = error_text(error);

	if (error->code)
		log_message(LOG_LEVEL_ERROR, "%s", text);
}

int error_report(int code)
{
	struct error error = error_take(code);

	error_print(&error);
	return code;
}

char *error_take_text(int code)
{
	struct error error = error_take(code);

	return error_text(&error);
}

void error_warn(int code)
{
	char *text __free = error_take_text(code);

	if (code)
		pr_warn("%s", text);
}
