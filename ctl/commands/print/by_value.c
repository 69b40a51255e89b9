// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/calls/latency.h"
#include "ctl/commands/print/print.h"

static const struct {
	const char *key;
	const char *title;
	double quantile;
} columns[] = {
	{ "p50_ns", "P50", 0.5 },
	{ "p90_ns", "P90", 0.9 },
	{ "p99_ns", "P99", 0.99 },
	{ "max_ns", "MAX", 1 },
};

static bool has_slow_calls(const struct by_value *by)
{
	return by->over_ns != UINT64_MAX;
}

static void print_group(const struct by_value *by,
			const struct value_group *group)
{
	const struct function_stats *stats = &group->stats;
	const char *none = group->is_rest ? "(other values)" : "(no value)";
	char *text __free = group->value ? captured_text(group->value) : NULL;

	printf("%10" PRIu64, stats->calls);
	if (has_slow_calls(by))
		printf(" %8" PRIu64, group->nr_slow);
	printf(" %8s", stats->total_ns ?
			       pretty_at_least(stats->total_ns,
					       function_total_is_bound(stats))
				       .text :
			       "-");
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		printf(" %8s",
		       pretty_latency(latency_at(stats, columns[i].quantile))
			       .text);
	text_printf("  %s", catalog_name(by->scope->catalog, group->function));
	printf("  %s\n", text ?: none);
}

void by_value_print(const struct by_value *by, size_t limit)
{
	size_t shown = min(limit, by->groups.count);

	printf("%10s%s %8s", "CALLS", has_slow_calls(by) ? "     SLOW" : "",
	       "TOTAL");
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		printf(" %8s", columns[i].title);
	text_printf("  FUNCTION and %s\n", by->expression);
	for (size_t i = 0; i < shown; i++)
		print_group(by, by->groups.items[i]);
	if (shown < by->groups.count)
		printf("and %zu more\n", by->groups.count - shown);
}

static void add_group(json_t *object, const struct by_value *by,
		      const struct value_group *group)
{
	const struct function_stats *stats = &group->stats;

	json_set_text(object, "function",
		      catalog_name(by->scope->catalog, group->function));
	json_set(object, "value",
		 group->value ? captured_json(group->value) : json_null());
	if (group->is_rest)
		json_set(object, "other_values", json_true());
	json_set_u64(object, "calls", stats->calls);
	json_set_u64(object, "complete", stats->durations.count);
	if (has_slow_calls(by))
		json_set_u64(object, "slow_calls", group->nr_slow);
	json_set(object, "total_ns",
		 function_has_times(stats) ? json_u64(stats->total_ns) :
					     json_null());
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		latency_to_json(object, columns[i].key,
				latency_at(stats, columns[i].quantile));
}

void by_value_to_json(json_t *object, const struct by_value *by, size_t limit)
{
	json_t *groups = json_array();

	for (size_t i = 0; i < min(limit, by->groups.count); i++)
		add_group(json_append_object(groups), by, by->groups.items[i]);
	json_set_text(object, "by", by->expression);
	json_set(object, "groups", groups);
}
