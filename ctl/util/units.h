/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Times, sizes and counts as people write and read them. */
#ifndef XTRACE_UTIL_UNITS_H
#define XTRACE_UTIL_UNITS_H

#include "ctl/util/clock.h"

/* Each names @what ("--duration") in its error. */
int parse_time(const char *what, const char *text, u64 *ns);
int parse_size(const char *what, const char *text, u64 *bytes);
int parse_percent(const char *what, const char *text, double *fraction);
int parse_count(const char *what, const char *text, u64 limit, u64 *count);

/* Returned by value, so that pretty_time(ns).text works inside a printf(). */
struct pretty {
	char text[24];
};

/* A slowdown as a fraction. The two are equal unless it is poorly known. */
struct overhead {
	double least;
	double most;
};

struct pretty pretty_overhead(struct overhead overhead);
struct pretty pretty_time(u64 ns);
/* The same, behind ">" if it @is_bound. */
struct pretty pretty_at_least(u64 ns, bool is_bound);
/* A fraction as a percentage, which is "0%" or "100%" only if it truly is. */
struct pretty pretty_share(double share);
struct pretty pretty_size(u64 bytes);
struct pretty pretty_count(u64 count);
/* The same for a count a second, which may be below 1; "-" for a NAN. */
struct pretty pretty_rate(double rate);

static inline const char *plural(u64 count)
{
	return count == 1 ? "" : "s";
}

#endif
