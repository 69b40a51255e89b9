// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/util/demangle.h"
#include "ctl/util/other_names.h"

#define NAMES_IN_BRIEF 3

struct names {
	VEC(char *) all;
};

static void names_release(struct names *names)
{
	vec_for_each(name, &names->all)
		free(*name);
	vec_free(&names->all);
}

/* Such as "__libc_free", "free@GLIBC_2.2.5" and "work.localalias". */
static bool is_internal(const char *symbol, const char *name)
{
	return name[0] == '_' || strchr(symbol, '@') ||
	       strstr(symbol, ".localalias");
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A constructor has several symbols of one name. */
static struct names collect(const char *symbol, const struct alias *aliases)
{
	char *own __free = aliases && symbol ? stable_name(symbol) : NULL;
	struct names names = {};
	size_t kept = 0;

	for (; own && aliases; aliases = aliases->next) {
		char *name = stable_name(aliases->symbol);

		if (is_internal(aliases->symbol, name) || !strcmp(name, own))
			free(name);
		else
			vec_push(&names.all, name);
	}
	vec_sort(&names.all, compare_names);
	vec_for_each(name, &names.all) {
		if (kept && !strcmp(*name, names.all.items[kept - 1]))
			free(*name);
		else
			names.all.items[kept++] = *name;
	}
	names.all.count = kept;
	return names;
}

json_t *other_names_json(const char *symbol, const struct alias *aliases)
{
	struct names names __cleanup(names_release) = collect(symbol, aliases);
	json_t *list = names.all.count ? json_array() : NULL;

	vec_for_each(name, &names.all)
		json_append(list, json_text(*name));
	return list;
}

char *other_names_text(const char *symbol, const struct alias *aliases)
{
	struct names names __cleanup(names_release) = collect(symbol, aliases);
	size_t count = names.all.count, size;
	char *text;
	FILE *out;

	if (!count)
		return NULL;
	out = must_alloc(open_memstream(&text, &size));
	for (size_t i = 0; i < min(count, NAMES_IN_BRIEF); i++)
		fprintf(out, "%s%s", i ? ", " : "", names.all.items[i]);
	if (count > NAMES_IN_BRIEF)
		fprintf(out, " and %zu more", count - NAMES_IN_BRIEF);
	if (fclose(out))
		out_of_memory();
	return text;
}
