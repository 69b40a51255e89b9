// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>
#include <fnmatch.h>

#include "ctl/util/qualifier.h"

static bool starts_version(const char *text)
{
	if (text[0] == '-')
		return isdigit((u8)text[1]);
	return !strncmp(text, ".so", 3) && (!text[3] || text[3] == '.');
}

char *object_stem(const char *path)
{
	const char *name = basename(path), *end = name;

	while (*end && (end == name || !starts_version(end)))
		end++;
	return format("%.*s", (int)(end - name), name);
}

static bool fits_text(const char *qualifier, const char *text)
{
	return !strcmp(qualifier, text) || !fnmatch(qualifier, text, 0);
}

/* A plain name's own last letters say nothing about it. */
static bool fits_symbol(const char *qualifier, const char *symbol)
{
	size_t length = strlen(symbol), wanted = strlen(qualifier);

	if (!wanted || wanted > length ||
	    (wanted < length && symbol[0] != '_' && !strchr(symbol, '.')))
		return false;
	return !strcmp(symbol + length - wanted, qualifier);
}

static bool fits(const char *qualifier, const struct function_place *place)
{
	char *stem __free = object_stem(place->path);
	char *address __free = format("%#" PRIx64, place->address);

	return !strcmp(qualifier, address) || fits_text(qualifier, stem) ||
	       fits_text(qualifier, basename(place->path)) ||
	       fits_text(qualifier, place->path) ||
	       fits_text(qualifier, place->unit ?: EXTERN_UNIT) ||
	       (place->symbol && fits_symbol(qualifier, place->symbol));
}

bool qualified_match(const char *pattern, const struct function_place *place,
		     bool (*matches)(const char *pattern, const void *context),
		     const void *context)
{
	char *rest __free = NULL;

	if (matches(pattern, context))
		return true;
	if (!strchr(pattern, '@'))
		return false;

	/* A path or a symbol may have an '@' of its own. */
	rest = format("%s", pattern);
	for (char *at = rest + strlen(rest); --at > rest;) {
		if (*at != '@' || !fits(at + 1, place))
			continue;
		*at = '\0';
		if (matches(rest, context))
			return true;
	}
	return false;
}
