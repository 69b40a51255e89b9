// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "ctl/record/options/table.h"
#include "ctl/util/error.h"

void record_options_init(struct record_options *options)
{
	*options = (struct record_options){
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

static int check_uprobes(const struct record_options *options)
{
	if (!options->uprobes && (options->entry_only || options->returns))
		return fail(
			-EINVAL,
			"--entry-only, --returns and --force-returns go with --uprobes");
	if (options->entry_only && options->returns)
		return fail(
			-EINVAL,
			"--entry-only goes with neither --returns nor --force-returns");
	if (options->uprobes && !options->filter.functions.patterns.count)
		return fail(
			-EINVAL,
			"--uprobes costs microseconds a call, so choose functions with -f");
	if (options->uprobes && options->max_overhead)
		return fail(
			-EINVAL,
			"--max-overhead knows only the cost of sleds, and cannot go with --uprobes");
	return 0;
}

int record_options_finish(struct record_options *options)
{
	options->returns |= options->force_returns;
	if (options->flight_size && !options->triggers.count)
		options->final_snapshot = true;
	if (!options->flight_size &&
	    (options->final_snapshot || options->triggers.count))
		options->flight_size = DEFAULT_FLIGHT_SIZE;
	return check_uprobes(options);
}

u64 trigger_limit(const struct record_options *options,
		  const struct catalog_function *function)
{
	u64 limit = NO_TRIGGER;

	vec_for_each(trigger, &options->triggers)
		if (glob_matches_function(trigger->pattern, function->name,
					  function->symbol))
			limit = min(limit, trigger->limit_ns);
	return limit;
}

void record_options_release(struct record_options *options)
{
	vec_for_each(trigger, &options->triggers)
		free(trigger->pattern);
	vec_free(&options->triggers);
	filter_release(&options->filter);
	vec_for_each(given, &options->given)
		free(given->text);
	vec_free(&options->given);
}
