/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hearing at once when a process that has been asleep starts to run. */
#ifndef XTRACE_UTIL_ALARM_H
#define XTRACE_UTIL_ALARM_H

#include <time.h>

/*
 * Write to @eventfd once a scheduler tick finds that the process of @cpu_clock has
 * run. The calling thread gets SIGVTALRM for that, and must be the one to delete the
 * @timer. Returns 0 or a negative errno, silently.
 */
int alarm_set(timer_t *timer, clockid_t cpu_clock, int eventfd);

#endif
