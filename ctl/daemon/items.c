// SPDX-License-Identifier: GPL-2.0-or-later
/* What has one likely meaning gets it. What has two is refused. */
#include <ctype.h>
#include <sys/stat.h>

#include "ctl/daemon/items.h"
#include "ctl/util/error.h"

struct reading {
	struct items *items;
	const char *key;
	enum item_kind kind;
};

/* Up to the first of @ends outside quotes and brackets, which C++ names have. */
static size_t length_until(const char *text, const char *ends)
{
	bool is_quoted = false;
	size_t length = 0;
	int depth = 0;

	for (; text[length]; length++) {
		char c = text[length];

		if (!depth && !is_quoted && strchr(ends, c))
			break;
		if (is_quoted || c == '"')
			is_quoted ^= c == '"';
		else if (strchr("(<[", c))
			depth++;
		else if (depth && strchr(")>]", c) &&
			 (c != '>' || text[length - 1] != '-'))
			depth--;
	}
	return length;
}

static char *trim(const char *text, size_t length)
{
	for (; length && isspace((u8)*text); length--)
		text++;
	while (length && isspace((u8)text[length - 1]))
		length--;
	return format("%.*s", (int)length, text);
}

static bool is_quoted(const char *text)
{
	const char *end =
		*text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;

	return end && !end[1];
}

static char *unwrap(const char *text)
{
	return trim(text + 1, strlen(text) - 2);
}

char *item_unquote(const char *text)
{
	char *item __free = trim(text, strlen(text));

	return is_quoted(item) ? unwrap(item) : xstrdup(item);
}

/* "[a-z]*" is a glob, and "(sd-pam)" the name of a process. */
static bool is_bracketed(const char *text)
{
	const char *closing = *text == '(' ? ")" : *text == '{' ? "}" : "]";

	if (*text != '[' && !(strchr(text, ',') && strchr("({", *text)))
		return false;
	return !strcmp(text + 1 + length_until(text + 1, closing), closing);
}

static bool is_file(const char *path)
{
	struct stat status;

	return *path == '/' && !stat(path, &status) && !S_ISDIR(status.st_mode);
}

static int check_glob(const char *key, const char *item)
{
	if (strchr(item, '"') || strchr("'`", *item) ||
	    strchr(item, '\0')[-1] == '\'')
		return fail(
			-EINVAL,
			"%s has a stray quote in %s; put \" around a whole item, and commas between items",
			key, item);
	if (!strchr(item, '{') != !strchr(item, '}'))
		return fail(
			-EINVAL,
			"%s does not expand braces, as in '%s'; list each name in full",
			key, item);
	if (item[length_until(item, ";|")])
		return fail(-EINVAL,
			    "%s takes globs with commas between them, not '%s'",
			    key, item);
	return 0;
}

int item_check_function(const char *key, const char *item)
{
	if (strstr(item, "operator"))
		return 0;
	if (strpbrk(item, " \t") && !strpbrk(item, "(<["))
		return fail(
			-EINVAL,
			"%s has a space in '%s'; put commas between items, and ? for a space in a name",
			key, item);
	return check_glob(key, item);
}

static int check_place(const char *key, const char *item, bool was_quoted)
{
	char *word __free = trim(item, strcspn(item, " \t"));

	if (!item[strlen(word)])
		return check_glob(key, item);
	if (!strcmp(key, "exe") && (strstr(item, " -") || is_file(word)))
		return fail(
			-EINVAL,
			"exe takes programs, not a command line such as '%s'; leave out the arguments, and put commas between programs",
			item);
	if (!was_quoted)
		return fail(
			-EINVAL,
			"%s has a space in '%s'; put commas between items, and quotes around one that has a space",
			key, item);
	return check_glob(key, item);
}

static int add_item(const struct reading *reading, const char *item,
		    bool was_quoted)
{
	vec_push(&reading->items->list, xstrdup(item));
	if (reading->kind == ITEM_FUNCTION)
		return item_check_function(reading->key, item);
	if (reading->kind == ITEM_PLACE && !is_file(item))
		return check_place(reading->key, item, was_quoted);
	return 0;
}

static int read_list(const struct reading *reading, const char *list,
		     bool was_quoted)
{
	int err = 0;

	if (was_quoted && is_file(list))
		return add_item(reading, list, true);
	while (*list && !err) {
		size_t length = is_quoted(list) ? strlen(list) :
						  length_until(list, ",");
		char *item __free = trim(list, length);

		if (is_quoted(item)) {
			char *inner __free = unwrap(item);

			err = read_list(reading, inner, true);
		} else if (*item) {
			err = add_item(reading, item, was_quoted);
		}
		list += length + !!list[length];
	}
	return err;
}

int items_read(struct items *items, const char *key, const char *value,
	       enum item_kind kind)
{
	char *list __free = is_bracketed(value) ? unwrap(value) :
						  xstrdup(value);
	struct reading reading = { items, key, kind };
	size_t before = items->list.count;
	int err = read_list(&reading, list, false);

	/* Left empty, a key would choose everything. */
	if (!err && items->list.count == before)
		return fail(-EINVAL, "%s has no value", key);
	return err;
}
