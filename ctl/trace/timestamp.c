// SPDX-License-Identifier: GPL-2.0-or-later
/* Dates past 2038 on 32 bits. No time_t leaves this file. */
#define _TIME_BITS	  64
#define _FILE_OFFSET_BITS 64

#include <stdio.h>
#include <time.h>

#include "ctl/trace/catalog.h"
#include "ctl/util/log.h"
#include "ctl/util/units.h"

#define HALF_A_DAY (12 * 60 * 60)

struct timestamp_text pretty_timestamp(const struct catalog *catalog, u64 time,
				       bool wall_clock)
{
	u64 ns = time > catalog->start_ns ? time - catalog->start_ns : 0;
	struct timestamp_text result = {};
	size_t length;

	if (wall_clock) {
		struct tm local = {};
		time_t seconds;

		ns = catalog_wall_time(catalog, time);
		seconds = (time_t)(ns / NSEC_PER_SEC);
		localtime_r(&seconds, &local);
		length = strftime(result.text, sizeof(result.text), "%F %T",
				  &local);
	} else {
		length = sprintf(result.text, "%" PRIu64, ns / NSEC_PER_SEC);
	}
	snprintf(result.text + length, sizeof(result.text) - length,
		 ".%06" PRIu64, ns % NSEC_PER_SEC / NSEC_PER_USEC);
	return result;
}

int require_wall_clock(const struct catalog *catalog)
{
	if (catalog->clocks.count)
		return 0;
	return fail(
		-ENODATA,
		"this trace has no times of day; use times since recording began");
}

/* Without a date, the time is on the day of @start or, past midnight, the next. */
static const char *parse_seconds(const char *text, time_t start,
				 time_t *seconds)
{
	struct tm local = {};
	const char *rest;
	bool dated;

	rest = strptime(text, "%F %T", &local) ?:
						 strptime(text, "%FT%T", &local);
	dated = rest;
	if (!dated) {
		localtime_r(&start, &local);
		rest = strptime(text, "%T", &local);
	}
	local.tm_isdst = -1;
	*seconds = mktime(&local);
	if (!dated && *seconds < start - HALF_A_DAY) {
		local.tm_mday++;
		local.tm_isdst = -1;
		*seconds = mktime(&local);
	}
	return rest;
}

static bool parse_wall_time(const char *text, u64 start_ns, u64 *ns)
{
	time_t seconds;
	const char *rest = parse_seconds(
		text, (time_t)(start_ns / NSEC_PER_SEC), &seconds);

	if (!rest || seconds < 0 || (u64)seconds >= INT64_MAX / NSEC_PER_SEC)
		return false;
	*ns = seconds * NSEC_PER_SEC;
	if (*rest == '.' || *rest == ',') {
		rest++;
		for (u64 step = NSEC_PER_SEC / 10; *rest >= '0' && *rest <= '9';
		     step /= 10)
			*ns += (*rest++ - '0') * step;
	}
	return !*rest;
}

static u64 event_time(const struct catalog *catalog, u64 wall_ns)
{
	const struct clock_sample *nearest = catalog->clocks.items;

	vec_for_each(sample, &catalog->clocks)
		if (sample->realtime_ns <= wall_ns)
			nearest = sample;
	if (wall_ns + nearest->monotonic_ns < nearest->realtime_ns)
		return 0;
	return wall_ns + nearest->monotonic_ns - nearest->realtime_ns;
}

int parse_timestamp(const char *what, const char *text,
		    const struct catalog *catalog, u64 *time)
{
	u64 ns;

	if (!strchr(text, ':')) {
		if (parse_time(what, text, &ns))
			return -EINVAL;
		*time = catalog->start_ns + ns ?: 1;
		return 0;
	}
	if (require_wall_clock(catalog))
		return -ENODATA;
	if (!parse_wall_time(
		    text, catalog_wall_time(catalog, catalog->start_ns), &ns))
		return fail(
			-EINVAL,
			"%s: '%s' is not a time of day; write it like 14:03:07.25",
			what, text);
	*time = event_time(catalog, ns) ?: 1;
	return 0;
}
