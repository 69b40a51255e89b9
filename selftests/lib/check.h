/* SPDX-License-Identifier: GPL-2.0-only */
/* Failing and waiting, for helpers that have no _metadata at hand. */
#ifndef SELFTESTS_LIB_CHECK_H
#define SELFTESTS_LIB_CHECK_H

#include <stdbool.h>
#include <time.h>

/* How long anything may take, in an emulated guest on a busy machine. */
#define PATIENCE_SECONDS 120

/* Ends the test as a failure. */
void fail_test(const char *format, ...)
	__attribute__((noreturn, format(printf, 1, 2)));

/* An allocated, formatted string. */
char *strf(const char *format, ...)
	__attribute__((returns_nonnull, format(printf, 1, 2)));

/* Whether @part is in @text; shows both if not. */
bool check_contains(const char *text, const char *part);

/* When patience runs out, if it starts now. */
time_t deadline_start(void);
bool deadline_passed(time_t deadline);

/* Sleeps a moment, or fails the test at the deadline. */
void keep_waiting(time_t deadline, const char *what);

#define WAIT_UNTIL(condition)                                \
	do {                                                 \
		time_t deadline_ = deadline_start();         \
		while (!(condition))                         \
			keep_waiting(deadline_, #condition); \
	} while (0)

#endif
