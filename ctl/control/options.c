// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/control/options.h"
#include "ctl/util/log.h"
#include "ctl/util/text.h"

static json_t *globs_to_json(const struct globs *globs)
{
	json_t *array = json_array();

	vec_for_each(pattern, &globs->patterns)
		json_array_append_new(array, json_text(*pattern));
	return array;
}

json_t *options_to_json(const struct record_options *options)
{
	json_t *triggers = json_array();

	vec_for_each(trigger, &options->triggers)
		json_array_append_new(
			triggers, json_pack("[oI]", json_text(trigger->pattern),
					    (json_int_t)trigger->limit_ns));
	return json_pack(
		"{so so so so sb sb sb sb sf si sI sI sI sI}", "functions",
		globs_to_json(&options->filter.functions), "excluded",
		globs_to_json(&options->filter.excluded), "objects",
		globs_to_json(&options->filter.objects), "triggers", triggers,
		"args", options->args, "no_first_arg", options->no_first_arg,
		"force_sleds", options->force_sleds, "final_snapshot",
		options->final_snapshot, "max_overhead", options->max_overhead,
		"ring_size", options->ring_size, "max_size",
		(json_int_t)options->max_size, "min_duration_ns",
		(json_int_t)options->min_duration_ns, "flight_size",
		(json_int_t)options->flight_size, "trigger_interval_ns",
		(json_int_t)options->trigger_interval_ns);
}

static bool take_globs(const json_t *json, const char *key, struct globs *globs)
{
	const json_t *array = json_object_get(json, key), *item;
	size_t i;

	json_array_foreach(array, i, item) {
		if (!json_is_string(item))
			return false;
		vec_push(&globs->patterns, json_string_value(item));
	}
	return true;
}

static bool take_triggers(const json_t *json, struct record_options *options)
{
	const json_t *array = json_object_get(json, "triggers");
	const char *pattern;
	json_int_t limit;
	json_t *item;
	size_t i;

	json_array_foreach(array, i, item) {
		if (json_unpack(item, "[sI]", &pattern, &limit))
			return false;
		vec_push(&options->triggers,
			 (struct trigger){ xstrdup(pattern), limit });
	}
	return true;
}

static u64 number_at(const json_t *json, const char *key)
{
	return max(json_integer_value(json_object_get(json, key)), 0);
}

int options_from_json(json_t *json, struct record_options *options)
{
	struct xtrace_rings shape = { .protocol = XTRACE_PROTOCOL_RSEQ,
				      .nr_rings = 1 };

	options->args = json_is_true(json_object_get(json, "args"));
	options->no_first_arg =
		json_is_true(json_object_get(json, "no_first_arg"));
	options->force_sleds =
		json_is_true(json_object_get(json, "force_sleds"));
	options->final_snapshot =
		json_is_true(json_object_get(json, "final_snapshot"));
	options->max_overhead =
		json_number_value(json_object_get(json, "max_overhead"));
	options->ring_size = shape.ring_size = number_at(json, "ring_size");
	options->max_size = number_at(json, "max_size");
	options->min_duration_ns = number_at(json, "min_duration_ns");
	options->flight_size = number_at(json, "flight_size");
	options->trigger_interval_ns = number_at(json, "trigger_interval_ns");

	if (take_globs(json, "functions", &options->filter.functions) &&
	    take_globs(json, "excluded", &options->filter.excluded) &&
	    take_globs(json, "objects", &options->filter.objects) &&
	    take_triggers(json, options) && options->max_overhead >= 0 &&
	    (!shape.ring_size || xtrace_rings_valid(&shape)) &&
	    (options->flight_size || !options->triggers.count))
		return 0;
	return fail(-EINVAL, "the request's options make no sense");
}
