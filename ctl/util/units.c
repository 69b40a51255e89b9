// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>
#include <stdio.h>

#include "ctl/util/log.h"
#include "ctl/util/units.h"

struct unit {
	const char *name;
	u64 scale;
};

static const struct unit time_units[] = {
	{ "ns", 1 },
	{ "us", NSEC_PER_USEC },
	{ "µs", NSEC_PER_USEC },
	{ "ms", NSEC_PER_MSEC },
	{ "s", NSEC_PER_SEC },
	{ "m", 60 * NSEC_PER_SEC },
	{ "min", 60 * NSEC_PER_SEC },
	{ "h", 3600 * NSEC_PER_SEC },
	{},
};

static const struct unit size_units[] = {
	{ "", 1 },
	{ "B", 1 },
	{ "K", BIT(10) },
	{ "KB", BIT(10) },
	{ "KiB", BIT(10) },
	{ "M", BIT(20) },
	{ "MB", BIT(20) },
	{ "MiB", BIT(20) },
	{ "G", BIT(30) },
	{ "GB", BIT(30) },
	{ "GiB", BIT(30) },
	{ "T", UINT64_C(1) << 40 },
	{},
};

#define PARTS_PER_PERCENT 10000

static const struct unit percent_units[] = {
	{ "", PARTS_PER_PERCENT },
	{ "%", PARTS_PER_PERCENT },
	{},
};

static bool parse_scaled(const char *text, const struct unit *unit, u64 *value)
{
	size_t digits = strspn(text, "0123456789.");
	const char *suffix = text + digits + strspn(text + digits, " ");
	char *end;
	double number = strtod(text, &end);

	if (!digits || end != text + digits)
		return false;
	for (; unit->name; unit++) {
		if (strcasecmp(suffix, unit->name) != 0)
			continue;
		number = number * (double)unit->scale + 0.5;
		if (number >= (double)INT64_MAX)
			return false;
		*value = (u64)number;
		return true;
	}
	return false;
}

int parse_time(const char *what, const char *text, u64 *ns)
{
	*ns = 0;
	if (!strcmp(text, "0") || parse_scaled(text, time_units, ns))
		return 0;
	return fail(-EINVAL,
		    "%s: '%s' is not a time; write it like 500us, 10ms or 2s",
		    what, text);
}

int parse_size(const char *what, const char *text, u64 *bytes)
{
	if (parse_scaled(text, size_units, bytes))
		return 0;
	return fail(-EINVAL,
		    "%s: '%s' is not a size; write it like 64K, 8M or 1G", what,
		    text);
}

int parse_percent(const char *what, const char *text, double *fraction)
{
	u64 parts;

	if (!parse_scaled(text, percent_units, &parts))
		return fail(-EINVAL,
			    "%s: '%s' is not a percentage; write it like 2%%",
			    what, text);
	*fraction = (double)parts / PARTS_PER_PERCENT / 100;
	return 0;
}

int parse_count(const char *what, const char *text, u64 limit, u64 *count)
{
	size_t digits = strspn(text, "0123456789");

	errno = 0;
	*count = strtoull(text, NULL, 10);
	if (digits && !text[digits] && !errno && *count <= limit)
		return 0;
	return fail(-EINVAL, "%s: '%s' is not a whole number up to %" PRIu64,
		    what, text, limit);
}

/* Three significant digits, in the largest of @names that fits. */
static struct pretty pretty_scaled(u64 value, unsigned int step,
				   const char *const *names)
{
	double scaled = (double)value;
	struct pretty pretty;
	int decimals = 0;

	for (; scaled >= 999.5 && names[1]; names++) {
		scaled /= step;
		decimals = (scaled < 9.995) + (scaled < 99.95);
	}
	snprintf(pretty.text, sizeof(pretty.text), "%.*f%s", decimals, scaled,
		 *names);
	return pretty;
}

struct pretty pretty_time(u64 ns)
{
	static const char *const names[] = { " ns", " us", " ms", " s", NULL };

	return pretty_scaled(ns, 1000, names);
}

struct pretty pretty_at_least(u64 ns, bool is_bound)
{
	struct pretty result;

	snprintf(result.text, sizeof(result.text), "%s%.20s",
		 is_bound ? ">" : "", pretty_time(ns).text);
	return result;
}

struct pretty pretty_share(double share)
{
	double percent = share < 1 ? min(100 * share, 99) : 100 * share;
	struct pretty result = { "<1%" };

	if (!share || percent >= 1)
		snprintf(result.text, sizeof(result.text), "%.0f%%", percent);
	return result;
}

struct pretty pretty_size(u64 bytes)
{
	static const char *const names[] = { " B", "K", "M", "G", "T", NULL };

	return pretty_scaled(bytes, 1024, names);
}

struct pretty pretty_count(u64 count)
{
	static const char *const names[] = { "", "k", "M", "G", NULL };

	return pretty_scaled(count, 1000, names);
}

struct pretty pretty_overhead(struct overhead overhead)
{
	double least = overhead.least * 100, most = overhead.most * 100;
	struct pretty pretty;

	if (least < most)
		snprintf(pretty.text, sizeof(pretty.text), "%.0f%% to %.0f%%",
			 least, most);
	else
		snprintf(pretty.text, sizeof(pretty.text), "%.*f%%", most < 10,
			 most);
	return pretty;
}

struct pretty pretty_rate(double rate)
{
	if (isnan(rate))
		return (struct pretty){ "-" };
	if (rate > 0 && rate < 0.5)
		return (struct pretty){ "<1" };
	return pretty_count((u64)min(rate + 0.5, (double)INT64_MAX));
}
