// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "ctl/record/options/table.h"

void record_options_init(struct record_options *options)
{
	*options = (struct record_options){
		.max_overhead = DEFAULT_MAX_OVERHEAD,
		.max_size = DEFAULT_MAX_SIZE,
		.trigger_interval_ns = DEFAULT_TRIGGER_INTERVAL_NS,
	};
}

int option_set(struct record_options *options, const struct option_row *row,
	       const char *key, const char *text)
{
	struct given_option given = { row, text ? xstrdup(text) : NULL };
	char what[32];

	snprintf(what, sizeof(what), "--%s", row->name);
	vec_push(&options->given, given);
	return row->parse(key ?: what, given.text,
			  (char *)options + row->member);
}

void record_options_finish(struct record_options *options)
{
	if (options->flight_size && !options->triggers.count)
		options->final_snapshot = true;
	if (!options->flight_size &&
	    (options->final_snapshot || options->triggers.count))
		options->flight_size = DEFAULT_FLIGHT_SIZE;
}

u64 trigger_limit(const struct record_options *options,
		  const struct catalog_function *function)
{
	u64 limit = NO_TRIGGER;

	vec_for_each(trigger, &options->triggers)
		if (catalog_function_matches(function, trigger->pattern))
			limit = min(limit, trigger->limit_ns);
	if (options->learned.pattern &&
	    catalog_function_matches(function, options->learned.pattern))
		limit = min(limit, options->learned.limit_ns);
	return limit;
}

void record_options_release(struct record_options *options)
{
	vec_for_each(trigger, &options->triggers)
		free(trigger->pattern);
	vec_free(&options->triggers);
	free(options->learned.pattern);
	vec_for_each(capture, &options->captures)
		capture_spec_release(capture);
	vec_free(&options->captures);
	vec_for_each(span, &options->spans)
		free(span->name);
	vec_free(&options->spans);
	filter_release(&options->filter);
	vec_for_each(given, &options->given)
		free(given->text);
	vec_free(&options->given);
}
