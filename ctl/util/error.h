/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Errors as values. A function that fails returns a negative errno, and the
 * place that knows the cause describes it with fail(), which prints nothing. As
 * with errno, the description stays with the thread until its next failure.
 *
 * Whoever handles the code takes the description: to print it, to hand it to
 * another thread or a client, or to drop it. A failure that a header calls
 * "silent" has a code and no description.
 */
#ifndef XTRACE_UTIL_ERROR_H
#define XTRACE_UTIL_ERROR_H

#include "ctl/util/base.h"

struct error {
	int code;
	/* What failed and why. Empty for a silent failure. */
	char cause[3072];
	/* What the user can do about it; may be empty. */
	char hint[1024];
};

/* The first "; " in @fmt ends the cause and starts the hint. */
void error_set(int code, const char *fmt, ...) __printf(2, 3);

/* Describe a failure as "cause; hint", and evaluate to @code. */
#define fail(code, ...)                         \
	({                                      \
		int __code = (code);            \
		error_set(__code, __VA_ARGS__); \
		__code;                         \
	})

/* The same for a failed system call: adds errno's text, and returns -errno. */
int fail_errno(const char *fmt, ...) __printf(1, 2);

/* Put words before the cause of failure @code, if it has one. Returns @code. */
int error_prefix(int code, const char *fmt, ...) __printf(2, 3);

/* Remove the thread's description, and return it if it is that of @code, unless 0. */
struct error error_take(int code);
/* The same whatever its code, which is 0 if there is none. */
struct error error_take_last(void);
/* Fail with an error that was taken earlier, perhaps by another thread. */
int error_raise(const struct error *error);

/* "cause; hint", or the code's own text, for the caller to free. */
char *error_text(const struct error *error);
/* The same for failure @code, which this takes. */
char *error_take_text(int code);
/* Log it, unless its code is 0. */
void error_print(const struct error *error);
/* Take failure @code and log it. Returns @code, which may be 0. */
int error_report(int code);
/* The same as a warning, for a failure that the program goes on after. */
void error_warn(int code);

#endif
