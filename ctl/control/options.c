// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/control/protocol.h"
#include "ctl/record/recorder.h"
#include "ctl/util/text.h"

static int refuse(const char *name)
{
	return fail(
		-EINVAL,
		"xtraced does not take --%s; leave it out, or attach in the foreground",
		name);
}

int options_to_json(const struct record_options *options,
		    enum option_place place, json_t **json)
{
	vec_for_each(given, &options->given)
		if (!(given->row->places & (place | FOR_CLIENT)))
			return refuse(given->row->name);
	*json = json_array();
	vec_for_each(given, &options->given)
		if (given->row->places & place)
			json_append(*json, json_pack("[so]", given->row->name,
						     json_text(given->text)));
	return 0;
}

static int take_option(const json_t *item, enum option_place place,
		       struct record_options *options)
{
	const char *name = json_string_value(json_array_get(item, 0));
	const char *text = json_string_value(json_array_get(item, 1));

	if (!name)
		return fail(-EINVAL, "an option in the request has no name");
	for_each_option(row, place) {
		if (strcmp(name, row->name) != 0)
			continue;
		if (row->value && !text)
			return fail(-EINVAL, "--%s needs a value", name);
		return option_set(options, row, NULL, text);
	}
	return refuse(name);
}

int options_from_json(json_t *json, enum option_place place,
		      struct record_options *options)
{
	json_t *item;
	size_t i;

	if (!json_is_array(json))
		return fail(
			-EINVAL,
			"the request's options are not a list; use the xtracectl that came with the tracer");
	json_array_foreach(json, i, item)
		if (take_option(item, place, options))
			return -EINVAL;
	record_options_finish(options);
	return recorder_check_options(options);
}
