// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>
#include <fnmatch.h>

#include "ctl/binary/filter.h"
#include "ctl/util/log.h"
#include "ctl/util/nearest.h"

#define OPERATOR	       "operator"
#define TEMPLATE_NESTING_LIMIT 16

/* Names such as "operator[]" and "f(char*)" must match themselves. */
static bool matches(const char *pattern, const char *text)
{
	return !strcmp(pattern, text) || !fnmatch(pattern, text, 0);
}

/* Where the bracket that @close closes was opened; @name if nowhere. */
static const char *opening(const char *name, const char *close, char open)
{
	int depth = 0;

	for (const char *at = close; at > name; at--) {
		depth += (*at == *close) - (*at == open);
		if (!depth)
			return at;
	}
	return name;
}

/* A C++ template's name begins with its return type. */
static const char *skip_return_type(const char *name, const char *end)
{
	const char *start = name;
	int depth = 0;

	if (end[-1] != '>')
		return name;
	for (const char *at = name; at < end; at++) {
		if (!depth && !strncmp(at, OPERATOR, strlen(OPERATOR)))
			break;
		depth +=
			(*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!depth && *at == ' ')
			start = at + 1;
	}
	return start;
}

char *bare_function_name(const char *name)
{
	const char *close = strrchr(name, ')'), *start, *end;

	/* Only qualifiers and "[clone ...]" may follow the parameters. */
	if (!close || strpbrk(close, ":>}"))
		return xstrdup(name);
	end = opening(name, close, '(');
	if (end == name)
		return xstrdup(name);
	start = skip_return_type(name, end);
	return must_alloc(strndup(start, end - start));
}

/* Cut the last list of template arguments out of @name, if it has any. */
static bool drop_last_arguments(char *name)
{
	char *open = NULL, *start = NULL, *end = NULL;
	int depth = 0;

	for (char *at = name; *at; at++) {
		if (!strncmp(at, OPERATOR, strlen(OPERATOR))) {
			at += strlen(OPERATOR);
			at += (long)strspn(at, "<=->") - 1;
		} else if (*at == '<' && !depth++) {
			open = at;
		} else if (*at == '>' && depth && !--depth && open > name) {
			start = open;
			end = at + 1;
		}
	}
	if (!start)
		return false;
	/* Rust writes "max::<i64>", and C++ "operator< <int>". */
	while (start > name && strchr(": ", start[-1]))
		start--;
	memmove(start, end, strlen(end) + 1);
	return true;
}

/* Whether @name matches once its ABI tags and template arguments are gone. */
static bool matches_stem(const char *pattern, char *name)
{
	char *tag, *last;

	while ((tag = strstr(name, "[abi:")) && (last = strchr(tag, ']')))
		memmove(tag, last + 1, strlen(last + 1) + 1);
	for (int lists = 0; !matches(pattern, name); lists++)
		if (lists == TEMPLATE_NESTING_LIMIT ||
		    !drop_last_arguments(name))
			return false;
	return true;
}

/* Compilers call their copies of a C function "name.isra.0" and the like. */
static bool matches_clone(const char *pattern, const char *symbol)
{
	const char *dot = strchr(symbol, '.');
	char *original;
	bool found;

	if (!dot || !isdigit((u8)symbol[strlen(symbol) - 1]))
		return false;
	original = must_alloc(strndup(symbol, dot - symbol));
	found = matches(pattern, original);
	free(original);
	return found;
}

bool glob_matches_function(const char *pattern, const char *name,
			   const char *symbol)
{
	char *bare;
	bool found;

	if (matches(pattern, name) || (symbol && matches(pattern, symbol)))
		return true;
	if (!strpbrk(name, "(<"))
		return symbol && matches_clone(pattern, symbol);
	bare = bare_function_name(name);
	found = matches(pattern, bare) || matches_stem(pattern, bare);
	free(bare);
	return found;
}

bool globs_match_function(const struct globs *globs, struct image *image,
			  u32 function)
{
	vec_for_each(pattern, &globs->patterns)
		if (glob_matches_function(*pattern,
					  image_function_name(image, function),
					  image->functions[function].symbol))
			return true;
	return false;
}

bool globs_match_object(const struct globs *globs, const char *path)
{
	vec_for_each(pattern, &globs->patterns)
		if (matches(*pattern, path) ||
		    matches(*pattern, basename(path)))
			return true;
	return false;
}

bool filter_takes_object(const struct filter *filter, const char *path)
{
	return !filter->objects.patterns.count ||
	       globs_match_object(&filter->objects, path);
}

static bool is_chosen(const struct filter *filter, struct image *image,
		      u32 function)
{
	return !filter->functions.patterns.count ||
	       globs_match_function(&filter->functions, image, function);
}

bool filter_takes_function(const struct filter *filter, struct image *image,
			   u32 function)
{
	return is_chosen(filter, image, function) &&
	       !globs_match_function(&filter->excluded, image, function);
}

void filter_release(struct filter *filter)
{
	vec_free(&filter->functions.patterns);
	vec_free(&filter->excluded.patterns);
	vec_free(&filter->objects.patterns);
}

static int fail_with_nearest(const char *what, const struct globs *globs,
			     struct nearest *nearest)
{
	char *names = nearest_finish(nearest);

	fail(-ENOENT, "no %s matches '%s'%s; %s%s", what,
	     globs->patterns.items[0],
	     globs->patterns.count > 1 ? " or the other patterns" : "",
	     names ? "nearest: " : "see 'xtracectl list'", names ?: "");
	free(names);
	return -ENOENT;
}

/* Only images that are read for uprobes have functions without sleds. */
static bool has_probes(struct image **images, size_t nr_images)
{
	for (size_t i = 0; i < nr_images; i++)
		if (images[i]->nr_functions && !images[i]->nr_sleds)
			return true;
	return false;
}

static int fail_no_object(const struct filter *filter, struct image **images,
			  size_t nr_images)
{
	struct nearest nearest = { .wanted =
					   filter->objects.patterns.items[0] };

	for (size_t i = 0; i < nr_images; i++)
		if (images[i]->nr_functions)
			nearest_offer(&nearest, basename(images[i]->path));
	return fail_with_nearest(
		has_probes(images, nr_images) ? "object" : "object with sleds",
		&filter->objects, &nearest);
}

static int fail_no_function(const struct filter *filter, struct image **images,
			    size_t nr_images)
{
	struct nearest nearest = {
		.wanted = filter->functions.patterns.items[0],
	};

	for (size_t i = 0; i < nr_images; i++) {
		struct image *image = images[i];

		if (!filter_takes_object(filter, image->path))
			continue;
		for (u32 f = 0; f < image->nr_functions; f++) {
			char *name = bare_function_name(
				image_function_name(image, f));

			nearest_offer(&nearest, name);
			free(name);
		}
	}
	return fail_with_nearest(has_probes(images, nr_images) ?
					 "function or USDT probe" :
					 "function with sleds",
				 &filter->functions, &nearest);
}

int filter_fail_no_match(const struct filter *filter, struct image **images,
			 size_t nr_images)
{
	bool any_object = false;

	for (size_t i = 0; i < nr_images; i++) {
		if (!filter_takes_object(filter, images[i]->path))
			continue;
		for (u32 f = 0; f < images[i]->nr_functions; f++) {
			any_object = true;
			if (is_chosen(filter, images[i], f))
				return fail(
					-ENOENT,
					"--exclude removes every chosen function; exclude fewer");
		}
	}
	if (!any_object && filter->objects.patterns.count)
		return fail_no_object(filter, images, nr_images);
	if (filter->functions.patterns.count)
		return fail_no_function(filter, images, nr_images);
	return fail(-ENOENT, "no function has sleds; see 'xtracectl flags'");
}
