// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/record/source/selection.h"

static void add_amendment(struct selection *selection, const char *pattern,
			  bool add, bool is_narrow)
{
	vec_push(&selection->amendments,
		 (struct amendment){ xstrdup(pattern), add, is_narrow, false });
}

void selection_init(struct selection *selection,
		    const struct record_options *options, struct levels *levels)
{
	*selection = (struct selection){
		.filter = &options->filter,
		.levels = levels,
		.args = options->args,
		.first_arg = !options->no_first_arg,
	};
	/* A trigger on "*" does not ask for all of the C library. */
	vec_for_each(trigger, &options->triggers)
		add_amendment(selection, trigger->pattern, true,
			      !glob_is_literal(trigger->pattern));
	vec_for_each(capture, &options->captures) {
		add_amendment(selection, capture->function, true, false);
		vec_last(&selection->amendments)->is_name = true;
	}
	if (options->subject)
		add_amendment(selection, options->subject, true,
			      !glob_is_literal(options->subject));
}

void selection_release(struct selection *selection)
{
	vec_for_each(amendment, &selection->amendments)
		free(amendment->pattern);
	vec_free(&selection->amendments);
}

void selection_amend(struct selection *selection, const struct catalog *catalog,
		     const char *pattern, bool add)
{
	add_amendment(selection, pattern, add, false);
	for (u32 i = 0; add && i < catalog->functions.count; i++) {
		const struct catalog_function *function =
			&catalog->functions.items[i];

		if (level_of(selection->levels, i) >= LEVEL_COUNTED &&
		    catalog_function_matches(function, pattern))
			levels_set(selection->levels, i, LEVEL_TIMED);
	}
}

bool selection_takes_binary(const struct selection *selection,
			    const struct binary *binary)
{
	return filter_takes_object(selection->filter, binary->path,
				   binary->command);
}

bool selection_has_dropped(const struct selection *selection,
			   const struct binary *binary, u32 function)
{
	return is_dropped(selection->levels,
			  binary_known_function(binary, function));
}

bool selection_takes(const struct selection *selection, struct binary *binary,
		     u32 function)
{
	return !selection_has_dropped(selection, binary, function) &&
	       selection_chooses(selection, binary, function, true);
}

bool selection_chooses(const struct selection *selection, struct binary *binary,
		       u32 function, bool by_default)
{
	for (size_t i = selection->amendments.count; i--;) {
		const struct amendment *amendment =
			&selection->amendments.items[i];

		if ((by_default || !amendment->is_narrow) &&
		    image_function_matches(binary->image, function,
					   amendment->pattern))
			return amendment->add;
	}
	if (!by_default && !selection->filter->functions.patterns.count)
		return false;
	return filter_takes_function(selection->filter, binary->image,
				     function);
}

/* The next pattern from *@at on that is an exact name, and adds; or NULL. */
static const char *next_name(const struct selection *selection, size_t *at)
{
	const struct globs *given = &selection->filter->functions;

	while (*at < given->patterns.count + selection->amendments.count) {
		size_t i = (*at)++, later = i - given->patterns.count;
		const struct amendment *amendment =
			i < given->patterns.count ?
				NULL :
				&selection->amendments.items[later];
		const char *pattern = amendment ? amendment->pattern :
						  given->patterns.items[i];

		if (amendment && amendment->is_name)
			return pattern;
		if ((!amendment || amendment->add) && glob_is_literal(pattern))
			return pattern;
	}
	return NULL;
}

bool selection_names(const struct selection *selection, struct image *image,
		     u32 function)
{
	const char *name;

	for (size_t at = 0; (name = next_name(selection, &at));)
		if (!image || image_function_matches(image, function, name))
			return true;
	return false;
}

bool selection_names_known(const struct selection *selection,
			   const struct catalog_function *function)
{
	const char *name;

	for (size_t at = 0; (name = next_name(selection, &at));)
		if (catalog_function_matches(function, name))
			return true;
	return false;
}

const struct capture_plan *selection_capture(const struct selection *selection,
					     struct binary *binary,
					     u32 function, bool is_usdt)
{
	struct captures *captures = selection->captures;
	u32 known;

	if (!captures || !captures_match(captures, binary->image, function))
		return NULL;
	known = binary_function(binary, function);
	if (!captures_of(captures, known))
		captures_plan(captures, binary->image, function, is_usdt,
			      known);
	return captures_of(captures, known);
}

enum xtrace_mode selection_mode(const struct selection *selection, u8 kind)
{
	if (kind == SLED_CUSTOM_EVENT || kind == SLED_TYPED_EVENT)
		return XTRACE_MODE_ON;
	if (selection->args)
		return XTRACE_MODE_VALUES;
	if (kind == SLED_ENTRY_LOG_ARG && selection->first_arg)
		return XTRACE_MODE_FIRST_ARG;
	return XTRACE_MODE_ON;
}
