// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftests/lib/check.h"

/* Every line gets a '#', so that no quoted output can pass for a TAP result. */
static void comment(const char *text)
{
	while (*text) {
		int length = strcspn(text, "\n");

		fprintf(stderr, "# %.*s\n", length, text);
		text += length + !!text[length];
	}
}

void fail_test(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) >= 0)
		comment(text);
	va_end(args);
	_exit(EXIT_FAILURE);
}

char *strf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		fail_test("out of memory");
	va_end(args);
	return text;
}

bool check_contains(const char *text, const char *part)
{
	if (strstr(text, part))
		return true;
	comment("this:");
	comment(part);
	comment("is not in:");
	comment(text);
	return false;
}

static time_t seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

time_t deadline_start(void)
{
	return seconds_now() + PATIENCE_SECONDS;
}

bool deadline_passed(time_t deadline)
{
	return seconds_now() > deadline;
}

void keep_waiting(time_t deadline, const char *what)
{
	if (deadline_passed(deadline))
		fail_test("gave up waiting for %s", what);
	usleep(2000);
}
