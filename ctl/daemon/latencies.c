// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/daemon/job.h"

#define DECADE(ns) UINT64_C(ns), UINT64_C(ns) * 5 / 2, UINT64_C(ns) * 5

const u64 latency_bounds_ns[NR_LATENCY_BOUNDS] = {
	DECADE(100),	   DECADE(1000),       DECADE(10000),
	DECADE(100000),	   DECADE(1000000),    DECADE(10000000),
	DECADE(100000000), DECADE(1000000000), 10 * NSEC_PER_SEC,
};

#define COVERAGE_PERIOD_NS NSEC_PER_SEC

/* Stands in by_function for a function that has no series. */
static struct series unlisted;

static void free_series(struct series *series)
{
	free(series->function);
	free(series);
}

static void forget_series(struct latencies *latencies,
			  const struct series *series)
{
	vec_for_each(known, &latencies->by_function)
		if (*known == series)
			*known = NULL;
}

/* A function that is still traced is worth more than one that is not. */
static bool make_room(struct latencies *latencies)
{
	if (latencies->series.count < latencies->rule->max_functions)
		return true;
	vec_for_each(item, &latencies->series) {
		struct series *series = *item;

		if (!series->dropped)
			continue;
		forget_series(latencies, series);
		vec_remove(&latencies->series, series);
		free_series(series);
		return true;
	}
	return false;
}

static struct series *find_series(struct latencies *latencies, const char *name)
{
	vec_for_each(series, &latencies->series)
		if (!strcmp((*series)->function, name))
			return *series;
	return NULL;
}

/* A series outlives releases, whose objects may differ in folder or version. */
static char *series_name(const struct catalog_function *function)
{
	char *path __free = format("@%s", function->path);
	char *name = catalog_stable_name(function);
	size_t qualifiers =
		strlen(function->name + strlen(function->plain_name));
	char *found = strstr(name + strlen(name) - qualifiers, path);

	if (found)
		memmove(found, found + strlen(path),
			strlen(found + strlen(path)) + 1);
	return name;
}

static struct series *assign_series(struct latencies *latencies, u32 index)
{
	const struct catalog_function *function =
		&latencies->catalog->functions.items[index];
	char *name __free = series_name(function);
	struct series *series = find_series(latencies, name);
	const struct rule *rule = latencies->rule;

	if (series) {
		series->dropped = false;
		return series;
	}
	/* A trigger's function may go beyond the limit, up to twice that. */
	if (!make_room(latencies) &&
	    (trigger_limit(&rule->options, function) == NO_TRIGGER ||
	     latencies->series.count >= 2 * rule->max_functions))
		return &unlisted;
	series = xcalloc(1, sizeof(*series));
	series->function = xstrdup(name);
	vec_push(&latencies->series, series);
	return series;
}

static void add_untimed(struct series *series, const struct call *call)
{
	if (duration_is_missing(call))
		series->nr_missing++;
	else if (call->flags & CALL_UNTIMED_ENTRY)
		series->nr_counted++;
}

static void on_close(struct subscriber *self, const struct call *call)
{
	struct latencies *latencies =
		container_of(self, struct latencies, subscriber);
	struct series **known = &latencies->by_function.items[call->function];
	u64 ns = call_duration(call);
	size_t bucket = 0;

	coverage_add_call(&latencies->coverage, call);
	if (unlikely(!*known) &&
	    (call_is_complete(call) || duration_is_missing(call) ||
	     call->outcome == CALL_COUNTED))
		*known = assign_series(latencies, call->function);
	if (!call_is_complete(call)) {
		latencies->nr_untimed++;
		if (*known && *known != &unlisted)
			add_untimed(*known, call);
		return;
	}
	if (*known == &unlisted) {
		latencies->nr_unlisted++;
		return;
	}
	while (bucket < NR_LATENCY_BOUNDS && ns > latency_bounds_ns[bucket])
		bucket++;
	(*known)->buckets[bucket]++;
	(*known)->sum_ns += ns;
}

static void on_gap(struct subscriber *self, const struct event *event,
		   const struct gap *gap)
{
	coverage_add_gap(
		&container_of(self, struct latencies, subscriber)->coverage,
		event, gap);
}

static void on_other(struct subscriber *self, const struct event *event)
{
	struct latencies *latencies =
		container_of(self, struct latencies, subscriber);
	struct series *series;

	coverage_add_event(&latencies->coverage, event);
	if ((event->kind != EVENT_FUNCTION_OFF &&
	     event->kind != EVENT_FUNCTION_ON) ||
	    event->aux == CHANGE_BY_PRESSURE)
		return;
	series = latencies->by_function.items[event->function];
	if (!series || series == &unlisted)
		return;
	if (event->kind == EVENT_FUNCTION_ON) {
		series->dropped = false;
	} else if (event->aux == CHANGE_BY_BUDGET && !series->dropped) {
		series->dropped = true;
		forget_series(latencies, &unlisted);
	}
}

static void add_coverage(struct latencies *latencies)
{
	struct coverage *coverage = &latencies->coverage;

	coverage_measure(coverage, latencies->watermark);
	for (u32 i = 0; i < latencies->by_function.count; i++) {
		struct covered_time time = coverage_of(coverage, i)->time;
		struct series *series = latencies->by_function.items[i];

		if (!series || series == &unlisted)
			continue;
		series->recent.covered_ns += time.covered_ns;
		series->recent.all_ns += time.all_ns;
	}
	vec_for_each(item, &latencies->series) {
		struct series *series = *item;

		series->uncovered_ns +=
			(u64)((1 - covered_share(series->recent)) *
			      (double)coverage->duration_ns);
		series->recent = (struct covered_time){};
	}
	coverage_restart(coverage, latencies->watermark);
}

static void advance_coverage(struct latencies *latencies, u64 watermark)
{
	struct coverage *coverage = &latencies->coverage;

	if (!coverage->catalog)
		coverage_start(coverage, latencies->catalog,
			       latencies->catalog->start_ns);
	else if (latencies->watermark >= coverage->from + COVERAGE_PERIOD_NS &&
		 (coverage->nr_off || coverage->clear_since > coverage->from))
		add_coverage(latencies);
	latencies->watermark = watermark;
}

static void on_events(struct subscriber *self, const struct batch *batch,
		      u64 watermark)
{
	struct latencies *latencies =
		container_of(self, struct latencies, subscriber);

	advance_coverage(latencies, watermark);
	if (latencies->nr_renamings != latencies->catalog->nr_renamings)
		vec_free(&latencies->by_function);
	latencies->nr_renamings = latencies->catalog->nr_renamings;
	vec_reserve(&latencies->by_function,
		    latencies->catalog->functions.count);
	latencies->by_function.count = latencies->catalog->functions.count;
}

void latencies_init(struct latencies *latencies, const struct rule *rule)
{
	*latencies = (struct latencies){
		.subscriber = { .events = on_events,
				.close = on_close,
				.gap = on_gap,
				.other = on_other },
		.rule = rule,
	};
}

void latencies_follow(struct latencies *latencies,
		      const struct catalog *catalog)
{
	if (latencies->coverage.catalog)
		add_coverage(latencies);
	coverage_release(&latencies->coverage);
	vec_free(&latencies->by_function);
	latencies->catalog = catalog;
}

void latencies_release(struct latencies *latencies)
{
	latencies_follow(latencies, NULL);
	vec_for_each(series, &latencies->series)
		free_series(*series);
	vec_free(&latencies->series);
}
